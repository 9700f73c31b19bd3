# JSON Schema of the config. The defaults live here, so that a user's file holds only what differs.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  cohort:
    type: object
    additionalProperties: false
    properties:
      source:
        description: Where the scans come from.
        enum: [phantom, folder, files, sheet, idc]
        default: phantom
      path:
        description: The folder or the sheet, relative to the working directory.
        type: string
        minLength: 1
      images:
        description: "For `files`: the pattern of the images below `path`, such as `case{patient}.png`."
        type: string
        minLength: 1
      masks:
        description: "For `files`: the pattern of the masks, or of COCO, LabelMe or Pascal VOC files. Several matches for one image are united."
        type: string
        minLength: 1
      channel:
        description: "The channels to read, by name or by number from 0: of a picture (`red`, `green`, `blue`, or `grey` for their blend), of a 4D volume, among the volumes of a DICOM series (also `magnitude`, `phase`, `real` or `imaginary`), or among the files of `{channel}`. Without it, all are read."
        type: [string, integer, array]
        minimum: 0
        items: {type: [string, integer], minimum: 0}
        minItems: 1
      attributes:
        type: object
        additionalProperties: false
        properties:
          path: {description: "A CSV, TSV or XLSX table whose columns are kept for each series.", type: string, minLength: 1}
          match: {description: "Its column that holds a patient id or an image's file name.", type: string, minLength: 1}
      patients:
        type: object
        additionalProperties: false
        properties:
          path: {description: "For `files`: a table that says whose each image is, where its name does not.", type: string, minLength: 1}
          match: {description: "Its column that holds an image's file name, or `row number` if image 1 is its first row.", type: string, minLength: 1}
          column: {description: "Its column that holds the patient's id.", type: string, minLength: 1}
      picture_window:
        description: "For 8-bit pictures or volume files of a CT: the HU that their black and their white stand for, such as `[-1000, 400]`."
        type: array
        items: {type: number}
        minItems: 2
        maxItems: 2
      missing_mask:
        description: A series with no mask is scored but not evaluated (`unlabelled`), or free of lesions (`negative`).
        enum: [unlabelled, negative]
        default: unlabelled
      accept:
        description: The checks that only warn, where they would refuse a series, because you have seen that the data is right.
        type: array
        items: {enum: [blank, full_mask, label_map, same_pixels]}
        default: []
      ignore:
        description: Glob patterns of files to leave unread, relative to the folder.
        $ref: "#/$defs/texts"
        default: []
      exclude:
        description: Patients to leave out, each with the reason.
        type: object
        propertyNames: {type: string}
        additionalProperties: {type: string}
        default: {}
      lesion_segments:
        description: Glob patterns of the segment labels that are lesions. Empty means all but organs and background.
        $ref: "#/$defs/texts"
        default: []
      organ_segments:
        description: Glob patterns of the segment labels that make up the `organ` region.
        $ref: "#/$defs/texts"
        default: []
      ignore_segments:
        description: Glob patterns of the segment labels that are neither lesion nor healthy. The label `ignore` always is.
        $ref: "#/$defs/texts"
        default: []
      mask_background:
        description: 'The value, palette index or colour of the background in pictures of masks, such as 255 or "#ffffff". Null means 0 or black.'
        type: [string, integer, "null"]
        pattern: ^(\d+|#[0-9a-fA-F]{6})$
        minimum: 0
        default: null
      fractional_threshold:
        description: The share of its maximum from which a FRACTIONAL voxel counts.
        type: number
        exclusiveMinimum: 0
        maximum: 1
        default: 0.5
      repair_orientation:
        description: Place SEG frames that have lost their orientation by their source slice. Lay a label map that has lost its header voxel for voxel, and a picture that fits a volume file only sideways along its first axis.
        type: boolean
        default: false
      tolerance_mm:
        description: How far a mask's voxel may lie from the image's.
        type: number
        exclusiveMinimum: 0
        default: 0.1
      modality:
        description: Of volumes and pictures, whose files do not say. `auto` takes an image with air below −800 for CT. In a DICOM folder, a modality to read beside CT and MR.
        enum: [auto, CT, MR, US, PT, CR, DX, MG, OT]
        default: auto
      anatomy:
        description: "`chest`, `brain`, `ultrasound`, `generic`, or your own as `my_module:name`. `auto` takes `chest` where it finds lungs, `ultrasound` for that modality, and else `generic`."
        type: string
        default: auto
      idc:
        type: object
        additionalProperties: false
        properties:
          collection: {description: A collection of the archive., type: string, default: lidc_idri}
          patients:
            description: A list of ids, a number to draw, or null for all.
            type: [array, integer, "null"]
            items: {type: string}
            minItems: 1
            minimum: 1
            default: null
          healthy: {description: "A number of `patients` is drawn among those with masks. This many more are drawn among the others.", type: integer, minimum: 0, default: 0}
          seed: {description: Draws the patients., type: integer, minimum: 0, default: 0}
          modality: {description: Of the image series., enum: [CT, MR], default: CT}
          description: {description: Text that a series' description must hold., type: string, default: ""}
          masks:
            description: "Whose SEGs: the collection's `own`, an analysis result's id, or `none`."
            type: string
            default: own
      phantom:
        type: object
        additionalProperties: false
        properties:
          patients: {description: Synthetic patients., type: integer, minimum: 3, default: 6}
          slices: {description: Slices a patient., type: integer, minimum: 6, default: 16}
          size: {description: Rows and columns of a slice., type: integer, minimum: 64, default: 256}
          seed: {description: Draws the anatomy and the nodules., type: integer, minimum: 0, default: 0}
  explorer:
    type: object
    additionalProperties: false
    properties:
      max_mb: {description: "The most that the explorer's folder may take. Slices far from a lesion go first, and then whole series.", type: number, exclusiveMinimum: 0, default: 500}
      size: {description: The longer side of a slice in the explorer is at most this many pixels., type: integer, minimum: 32, default: 4096}
  heat_maps:
    type: object
    additionalProperties: false
    properties:
      scorers: {description: "Whose scores the target `heat_maps` writes, or null for the first scorer's.", type: [array, "null"], items: {type: string}, minItems: 1, default: null}
      blocks: {description: "At which blocks, or null for the one that was chosen without labels. For an unknown anatomy that is the one that masks chose, and without masks all.", type: [array, "null"], items: {type: integer, minimum: 1}, minItems: 1, default: null}
  figures:
    type: object
    additionalProperties: false
    properties:
      width_mm: {description: The width of every saved figure. One column of a journal is about 85., type: number, minimum: 60, default: 183}
      font: {description: "An installed font family. Null means the style's, or else DejaVu Sans.", type: [string, "null"], minLength: 1, default: null}
      font_size: {description: "In points. Labels are one point smaller. Null means the style's, or else 8.", type: [number, "null"], minimum: 5, default: null}
      formats: {description: "PNG is written in any case, because the report shows it.", type: array, items: {enum: [png, pdf, svg, tiff]}, minItems: 1, default: [png, pdf]}
      style: {description: "The name of a matplotlib style, or the path of a `.mplstyle` file.", type: [string, "null"], minLength: 1, default: null}
      title: {description: "False leaves out the title and the cohort, which a paper has in its caption.", type: boolean, default: true}
      curves: {description: "The scorers and controls that the depth figure and the FROC curve show. Empty means the first scorer or the detector, the strongest control and the ceiling.", type: array, items: {type: string}, uniqueItems: true, default: []}
      regions: {description: "The regions that the depth study's figures show. Empty means `all` and the narrowest.", type: array, items: {type: string}, uniqueItems: true, default: []}
      names: {description: "What to write in place of a name, such as `{knn: nearest neighbours, lung: Lung}`.", type: object, additionalProperties: {type: string, minLength: 1}, default: {}}
  report:
    type: object
    additionalProperties: false
    properties:
      title: {description: "The report's heading. Null names the cohort and what was studied.", type: [string, "null"], minLength: 1, default: null}
      identify: {description: "True puts patient ids, file names, paths and all attributes into the report, and ids into the figure of heat maps.", type: boolean, default: false}
  archive_endpoint:
    description: The S3 server that holds the archive's buckets.
    type: string
    pattern: ^https?://
    default: https://s3.amazonaws.com
  download_retries: {description: Further attempts at a failed download., type: integer, minimum: 0, default: 3}
  studies:
    description: What the targets `claims`, `figures`, `report` and `all` cover.
    type: array
    items: {enum: [depth, detect, forecast]}
    minItems: 1
    uniqueItems: true
    default: [depth]
  backbones:
    description: Built-in names, or entries of your own.
    type: array
    minItems: 1
    default: [dinov2-small]
    items:
      type: [string, object]
      additionalProperties: false
      required: [name]
      properties:
        name:
          description: A built-in backbone to change, or the name of your own in tables and paths.
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
        architecture: {description: "A timm ViT or CNN, with its pretrained tag if timm is to name the weights.", type: string}
        transformers: {description: "A vision model of the `transformers` library, by its name on the hub or its folder.", type: string}
        factory: {description: "Your function that makes the encoder, as `my_module:name`.", type: string}
        model_args: {description: Keyword arguments for `timm.create_model` or for the factory., type: object}
        weights: {description: "A local checkpoint, in place of the download.", type: string}
        weights_key: {description: "Which of several networks in `weights` to take, such as `student` or `model_ema`. Default the teacher, or the only one.", type: string}
        sha256: {description: The checksum that the weights must have., type: string, pattern: "^[0-9a-f]{64}$"}
        untrained: {description: "Use seeded random weights, as a control.", type: boolean}
        objective: {description: "The training objective, for the cross-objective table.", type: string}
        mean: {description: Channel means of the image in 0 to 1. Default timm's., $ref: "#/$defs/channels"}
        std: {description: Channel deviations. Default timm's., $ref: "#/$defs/channels"}
  seeds:
    description: Each seed draws a bank, the negative slices and the selectors' slices.
    type: array
    items: {type: integer, minimum: 0}
    minItems: 1
    uniqueItems: true
    default: [0]
  input:
    type: object
    additionalProperties: false
    properties:
      size:
        description: Side of the picture in pixels, for the backbone with the largest patch. The others share its grid.
        type: integer
        minimum: 32
        default: 224
      grid:
        description: Patches a side. Null means `size` divided by the largest patch, or by 16 if no backbone names its patch.
        type: [integer, "null"]
        minimum: 2
        default: null
      scaling:
        description: How intensities become 0 to 1. `auto` is `window` for CT, else the series' 0.5th to 99.5th percentile.
        enum: [auto, window, percentile]
        default: auto
      window:
        description: "The range that `window` keeps, in HU. Null is the anatomy's: −1000 to 400 for `chest`, 0 to 80 for `brain`, and else −160 to 240."
        type: [array, "null"]
        items: {type: number}
        minItems: 2
        maxItems: 2
        default: null
  compute:
    type: object
    additionalProperties: false
    properties:
      device: {description: "`auto` takes CUDA when it is there.", enum: [auto, cpu, cuda], default: auto}
      keep_embeddings: {description: "False deletes a backbone's tokens once the run has no more use for them.", type: boolean, default: true}
      precision:
        description: Of the backbone. `auto` takes bfloat16 where the hardware has it. `int8` is faster and less exact, for timm's ViTs on a CPU.
        enum: [auto, float32, bfloat16, int8]
        default: auto
  depth:
    type: object
    additionalProperties: false
    properties:
      splits:
        description: "`crossfit` scores each patient against all others; `holdout` keeps bank and evaluation patients apart, and is the default for a cohort with a split."
        type: array
        items: {enum: [crossfit, holdout]}
        minItems: 1
        uniqueItems: true
        default: [crossfit]
      holdout_share:
        description: A patient's chance of being evaluated under `holdout`.
        type: number
        exclusiveMinimum: 0
        exclusiveMaximum: 1
        default: 0.5
      pool_slices: {description: The most slices in the label-free pool., type: integer, minimum: 2, default: 1024}
      bank_tokens: {description: The most tokens in a bank., type: integer, minimum: 256, default: 32768}
      selector_slices: {description: Slices that a selector sees., type: integer, minimum: 1, default: 64}
      probe_slices: {description: "Slices for invariance, position and globalization.", type: integer, minimum: 2, default: 64}
      implant_slices: {description: "Slices with the anatomy's synthetic lesions, for the scorer `implant` and the default selector.", type: integer, minimum: 2, default: 128}
      sweep_slices: {description: Slices with blobs of set sizes and contrasts. 0 leaves that sweep out., type: integer, minimum: 0, default: 96}
      beyond_pool:
        description: Also evaluate lesion slices that the pool missed. With false, no mask decides which slices are embedded.
        type: boolean
        default: true
      strata:
        description: "What `strata.tsv` splits by: a lesion's `size` or `contrast`, a series' `modality`, `scanner` or `thickness_mm`, or any attribute."
        type: array
        items: {type: string}
        uniqueItems: true
        default: [size]
      cause_block: {description: "The block that the test of cause changes. Null means the one at which the first scorer peaks.", type: [integer, "null"], minimum: 1, default: null}
      edit_slices: {description: "Slices to evaluate in the test of globalization, against a bank of half as many. Each runs through the encoder about four times more. It also times Gate 3. 0 leaves both out.", type: integer, minimum: 0, default: 0}
      lesion_slices:
        description: The most lesion slices to evaluate. As many are drawn from those without.
        type: integer
        minimum: 1
        default: 4096
      scorers:
        description: "`knn`, `residual`, `residual_centred`, `projection_energy`, or your own as `my_module:name`. Figures and findings follow the first."
        type: array
        items: {type: string}
        minItems: 1
        uniqueItems: true
        default: [knn, residual]
      scorer_folds:
        description: The most times that a scorer other than `knn` is fitted for a block, each time without some of the patients.
        type: integer
        minimum: 2
        default: 32
      k: {description: Neighbours of `knn`., type: integer, minimum: 1, default: 10}
      search: {description: "How `knn` finds them. `approximate` is for banks of millions, and records its error.", enum: [exact, approximate], default: exact}
      rank: {description: Principal components that `residual` removes., type: integer, minimum: 1, default: 64}
      min_overlap:
        description: The share of a patch that a lesion must exceed to make it positive.
        type: number
        minimum: 0
        exclusiveMaximum: 1
        default: 0
      min_readers: {description: Outlines that must agree on a voxel., type: integer, minimum: 1, default: 1}
      regions:
        description: Evaluated beside `all`. Null means those of the anatomy, such as `body` and `lung`. `organ` needs organ masks.
        type: [array, "null"]
        items: {type: string}
        uniqueItems: true
        default: null
  detect:
    type: object
    additionalProperties: false
    properties:
      backbone: {description: "A built-in backbone, or one from `backbones`. `auto` is dinov2-small, unless labels show that one of several `backbones` is better.", type: string, default: auto}
      refiner: {description: "What draws an outline's edge and turns a box into an outline: sam2, none, or `my_module:name`.", type: string, default: sam2}
      refiner_weights: {description: "A folder with a SAM 2.1 of `transformers`, in place of the download.", type: [string, "null"], default: null}
      seed: {description: "Of the implants, the probes, the networks and the draw of labelled patients.", type: integer, minimum: 0, default: 0}
      labelled:
        description: "Whose outlines it learns from, beside those in `labels/`: `auto`, a number of patients to draw, a list of ids, or `all`."
        type: [integer, array, string]
        minimum: 0
        items: {type: string}
        pattern: ^(all|auto)$
        default: auto
      rounds: {description: "Of self-training from the probe on synthetic lesions. With 0 there is no self-training, with labels or without.", type: integer, minimum: 0, default: 4}
      steps: {description: "Training steps of the head's network without labels. With labels it takes up to five times as many.", type: integer, minimum: 10, default: 120}
      draws: {description: "Draws at each point of the label curve. Each fits a head for every fold.", type: integer, minimum: 1, default: 2}
      scans: {description: "The most patients who get implants, or five times as many if each has a single picture.", type: integer, minimum: 2, default: 24}
      planes: {description: Implanted planes to fit on in each view., type: integer, minimum: 2, default: 240}
      crops: {description: "Cubes that each fine 3D network is trained on, in the chest. With 0 a probe on tokens takes their place.", type: integer, minimum: 0, default: 24000}
      alarms: {description: "The operating point in the chest: the false alarms a scan that may pass.", type: number, exclusiveMinimum: 0, maximum: 8, default: 1}
      controls:
        description: In the chest, the controls for which any probe is fitted again. Each takes up to as long as the detector's own.
        type: array
        items: {enum: [pixels, untrained]}
        uniqueItems: true
        default: [pixels, untrained]
      folds: {description: A patient who was fitted on is scored by a probe of the other folds., type: integer, minimum: 2, default: 3}
      views:
        description: Without 3D networks, the planes through a chest scan whose scores are averaged.
        enum: [[axial], [axial, coronal], [axial, sagittal], [axial, coronal, sagittal]]
        default: [axial, coronal, sagittal]
      blocks:
        description: The blocks that the detector reads. Empty means that held-out implants choose in the chest. Elsewhere labels choose, or else three later blocks are read.
        type: array
        items: {type: integer, minimum: 1}
        uniqueItems: true
        default: []
      pixel_mm: {description: The resolution at which the backbone sees a plane of the chest., type: number, minimum: 0.25, maximum: 4, default: 0.6}
      candidates: {description: The most candidates a series., type: integer, minimum: 1, maximum: 10000, default: 50}
      outlined: {description: How many of them the SEG and the NIfTI label map outline., type: integer, minimum: 1, maximum: 255, default: 12}
      formats: {description: Exports beside the table and the contact sheet., type: array, items: {enum: [dicom, nifti]}, uniqueItems: true, default: [dicom, nifti]}
      min_readers:
        description: Outlines that a lesion needs to count in FROC. Null means 3 if any lesion has as many, else 1.
        type: [integer, "null"]
        minimum: 1
        default: null
  forecast:
    type: object
    additionalProperties: false
    properties:
      cohort:
        type: object
        additionalProperties: false
        properties:
          source:
            description: "`folder` and `idc` are DICOM as I-SPY2 publishes it; `sheet` lists any volumes, which are read by the keys of `cohort`; `planted` makes visits from the volumes of `cohort`."
            enum: [phantom, folder, sheet, idc, planted]
            default: phantom
          path: {description: "The folder or the sheet, relative to the working directory.", type: string, minLength: 1}
          columns:
            description: "For a sheet with other headers: the column that holds `patient`, `visit`, `day`, `date`, `image`, `mask` or `split`, or a text in which `{column}` stands for a cell."
            type: object
            propertyNames: {enum: [patient, visit, day, date, image, mask, split]}
            additionalProperties: {type: string, minLength: 1}
            default: {}
          exclude:
            description: Patients to leave out, each with the reason.
            type: object
            propertyNames: {type: string}
            additionalProperties: {type: string}
            default: {}
          idc:
            type: object
            additionalProperties: false
            properties:
              patients:
                description: A list of ids, a number to draw, or null for all with four visits.
                type: [array, integer, "null"]
                items: {type: string}
                minItems: 1
                minimum: 1
                default: null
              seed: {description: Draws the patients., type: integer, minimum: 0, default: 0}
          phantom:
            type: object
            additionalProperties: false
            properties:
              patients: {description: Synthetic patients., type: integer, minimum: 3, default: 64}
              seed: {description: Draws the anatomy and the response., type: integer, minimum: 0, default: 0}
          planted:
            type: object
            additionalProperties: false
            properties:
              personal: {description: "How well the first change predicts the second, from 0 (not at all) to 1.", type: number, minimum: 0, maximum: 1, default: 1}
              courses: {description: Courses of three visits that each patient's volume seeds., type: integer, minimum: 1, default: 1}
              modality: {description: "The one to use, where the cohort has several.", type: [string, "null"], default: null}
              seed: {description: "Draws the change, the motion and the noise.", type: integer, minimum: 0, default: 0}
          attributes:
            type: object
            additionalProperties: false
            properties:
              path: {description: "A CSV, TSV or XLSX table of clinical data, with a row for each patient.", type: string, minLength: 1}
              match: {description: Its column that holds the patient's id., type: string, minLength: 1}
      visits:
        description: The names of the first, the second and the forecast visit.
        type: array
        items: {type: string}
        minItems: 3
        maxItems: 3
        uniqueItems: true
        default: [T0, T1, T3]
      covariates: {description: "Columns of `attributes`, or of the sheet, that join the context.", $ref: "#/$defs/texts", default: []}
      stratum: {description: "Such a column, as for the treatment arm. Donors and Prior are then of the patient's own stratum.", type: [string, "null"], minLength: 1, default: null}
      folds: {description: "Audit all but the test patients, each with a model of the other folds. With null, one model is audited on the validation patients.", type: [integer, "null"], minimum: 2, default: null}
      shares:
        type: object
        additionalProperties: false
        properties:
          validation: {description: A patient's chance of being audited., type: number, exclusiveMinimum: 0, exclusiveMaximum: 1, default: 0.15}
          test: {description: A patient's chance of being held back., type: number, minimum: 0, exclusiveMaximum: 1, default: 0.15}
      seed: {description: "Of registration, folds, training, patterns, donors and bootstrap.", type: integer, minimum: 0, default: 0}
      scaling:
        description: "`auto` is `window` for I-SPY2's SER, the anatomy's window for CT, and otherwise `percentile`: the first visit's 0.5th to 99.5th, which later visits are matched to."
        enum: [auto, window, percentile]
        default: auto
      window: {description: The range that `window` keeps., type: array, items: {type: number}, minItems: 2, maxItems: 2, default: [0, 3]}
      registration:
        type: object
        additionalProperties: false
        properties:
          min_correlation: {description: A registration that ends below this has failed., type: number, maximum: 1, default: 0.3}
          min_tissue_correlation: {description: So has one whose fine detail inside the body correlates below this., type: number, maximum: 1, default: 0.6}
          max_degrees: {description: So has one that turns further than this., type: number, minimum: 0, default: 30}
          flatten: {description: "Compare only fine detail at the finest level, so that shading does not pull the match.", type: boolean, default: true}
          skip_lesion: {description: "Leave the first visit's lesion and the tissue near it out of the comparison, since they change.", type: boolean, default: true}
      crop:
        type: object
        additionalProperties: false
        properties:
          spacing_mm: {description: Of the resampled voxels., type: number, exclusiveMinimum: 0, default: 2.1}
          coverage_voxels: {description: Side of the cube that later lesions must stay in., type: integer, minimum: 8, default: 112}
          crop_voxels: {description: Side of the cube that is encoded., type: integer, minimum: 8, default: 64}
          ring_mm: {description: How far the bed reaches beyond the core., type: number, minimum: 0, default: 20}
      encoder: {description: "A built-in backbone, one from `backbones`, or `3dino`.", type: string, default: dinov2-small}
      weights: {description: The checkpoint of `3dino`., type: string}
      block: {description: "The encoder's block that gives the latent, from 1, or null for its last.", type: [integer, "null"], minimum: 1, default: null}
      slabs: {description: Axial slabs that a 2D backbone sees for each token., type: integer, minimum: 1, default: 4}
      baseline:
        type: object
        additionalProperties: false
        properties:
          components: {description: The most principal components of inputs and of targets., type: integer, minimum: 1, default: 64}
          ranks: {description: Ranks to choose from., type: array, items: {type: integer, minimum: 1}, minItems: 1, default: [4, 8, 16, 32]}
          penalties: {description: Ridge penalties to choose from., type: array, items: {type: number, exclusiveMinimum: 0}, minItems: 1, default: [0.1, 1, 10]}
          folds: {description: "For that choice, and for the training patients' own baselines.", type: integer, minimum: 3, default: 5}
      correction:
        type: object
        additionalProperties: false
        properties:
          width: {description: Channels. The MLP has twice as many., type: integer, minimum: 4, default: 128}
          blocks: {description: Residual blocks., type: integer, minimum: 1, default: 4}
          epochs: {description: Passes over the training patients., type: integer, minimum: 1, default: 18}
          batch: {description: Patients a step., type: integer, minimum: 1, default: 4}
          learning_rate: {description: Of AdamW., type: number, exclusiveMinimum: 0, default: 0.0001}
          weight_decay: {description: Of AdamW., type: number, minimum: 0, default: 0.0001}
          gradient_clip: {description: The largest norm of a gradient., type: number, exclusiveMinimum: 0, default: 1}
          shares:
            description: Shares of the history that occlusion hides. The loss counts the hidden tokens of the core, or at a share of 0 all of them.
            type: array
            items: {type: number, minimum: 0, maximum: 1}
            minItems: 1
            default: [0.5, 0.625, 0.75, 0.875, 1]
      audit:
        type: object
        additionalProperties: false
        properties:
          permutations: {description: Donors for each patient., type: integer, minimum: 1, default: 32}
          patterns_per_share: {description: Fixed occlusion patterns for each share., type: integer, minimum: 1, default: 2}
          average: {description: What is averaged over those patterns., enum: [predictions, errors], default: predictions}
          interval: {description: "`donors` allows for shared donors; `paper` resamples recipients alone.", enum: [donors, paper], default: donors}
          resamples: {description: "Of the bootstrap of `interval: paper`.", type: integer, minimum: 100, default: 10000}
$defs:
  texts: {type: array, items: {type: string, minLength: 1}}
  channels: {type: array, items: {type: number}, minItems: 3, maxItems: 3}
