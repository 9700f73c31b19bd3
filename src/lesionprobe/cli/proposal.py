"""The `cohort` section that suits what lies at a path, and an account of what it would read."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from PIL import Image, ImageChops

from lesionprobe.base.errors import InputError
from lesionprobe.files.listing import File, is_hidden, list_files
from lesionprobe.files.sheet_rows import workbook_rows
from lesionprobe.ingest.annotations.documents import is_document
from lesionprobe.ingest.annotations.drawings import read_drawings
from lesionprobe.ingest.annotations.nnunet import dataset_of, label_names
from lesionprobe.ingest.finding.attributes import find_attributes
from lesionprobe.ingest.finding.cohort_entries import Entry
from lesionprobe.ingest.finding.cohort_files import Matches, match_files, some_of
from lesionprobe.ingest.finding.cohort_sheet import read_entries
from lesionprobe.ingest.finding.earlier_results import WHY, is_marked, output_word
from lesionprobe.ingest.finding.lost_masks import preview_of, stem_of, words_of
from lesionprobe.ingest.guessing.dicom_survey import Survey, survey_dicom
from lesionprobe.ingest.guessing.mask_contents import layout_of, mask_background
from lesionprobe.ingest.guessing.name_layouts import Layout, infer_layout, spread
from lesionprobe.ingest.pictures.picture_files import is_picture
from lesionprobe.ingest.visits.visit_sheet import common_visits, read_patients
from lesionprobe.ingest.volumes.volume_names import is_volume

_TABLES = (".csv", ".tsv", ".xlsx")


@dataclass
class Proposal:
    """`lines` go below `cohort:` in the config, any `forecast` at its end, and `account` to the terminal."""

    lines: list[str] = field(default_factory=list)
    account: list[str] = field(default_factory=list)
    forecast: str = ""

    def set(self, key: str, value: object) -> None:
        self.lines.append(f"{key}: {quoted(value)}")

    def hint(self, line: str, why: str) -> None:
        """What only the user can know is left in a comment."""
        self.lines += [*(f"# {part}" for part in textwrap.wrap(why, 106)), f"# {line}"]
        self.account.append(f"See `{line.partition(':')[0]}` in the config. {why}")


def quoted(value: object) -> str:
    """JSON is YAML."""
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def propose(path: Path) -> Proposal:
    """For a sheet, or a folder of DICOM files, volumes or pictures. It opens few of the files."""
    if not path.is_dir():
        return _of_sheet(path)
    files = [file for file in list_files(path, labels=True) if not is_hidden(file.path)]
    proposal = _of_folder(path, [file for file in files if not _is_output(path, file.path)])
    if passed := [file.path for file in files if _is_output(path, file.path)]:
        proposal.account.append(f"Not proposed ({len(passed)}): {some_of(passed)}: {WHY}.")
    return proposal


def _is_output(folder: Path, path: str) -> bool:
    """In a folder of DICOM, the name of a SEG does not count, and the survey looks at its header."""
    return bool(output_word(path)) and (not path.lower().endswith(".dcm") or is_marked(folder / path, True))


def _of_folder(path: Path, files: Sequence[File]) -> Proposal:
    tables = [path / file.path for file in files if file.path.lower().endswith(_TABLES)]
    tables.sort(key=lambda table: len(table.parts))
    named = [file.path for file in files if is_picture(file.path) or is_volume(path / file.path)]
    known = set(named)
    survey = survey_dicom(path, (file for file in files if file.path not in known))
    if not survey.segments and (sheet := next(filter(_lists_images, tables[:20]), None)):
        return _of_sheet(sheet)
    named = [name for name in named if not name.lower().endswith((".img", ".img.gz"))]
    named = [name for name in named if preview_of(name) not in known]
    documents = [file.path for file in files if is_document(file.path)]
    layout = None if survey.segments else _layout(path, named, documents, survey)
    if layout:
        with suppress(InputError):  # Patterns that fit nothing are no proposal.
            return _of_files(path, layout, tables)
    if named and not survey.modalities:
        proposal = Proposal(["source: files", f"path: {quoted(path)}"])
        proposal.lines.append('images: "**/{patient}' + named[0][len(stem_of(named[0])) :] + '"')
        proposal.hint('masks: "**/{patient}_mask.*"', f"No layout was found in {some_of(named)}. Edit both.")
        return proposal
    return _of_dicom(path, files, survey, named, tables)


def fill_preset(text: str, folder: Path) -> tuple[str, list[str]]:
    """A preset's text with the user's download, and an account of what it would read."""
    config = yaml.safe_load(text)
    if (visits := config.get("forecast", {}).get("cohort", {})).get("source") == "sheet":
        sheet, names = folder / Path(visits["path"]).name, config["forecast"]["visits"]
        patients = read_patients(sheet, names, visits["columns"])
        whole = sum(len(patient.visits) == 3 and not patient.problem for patient in patients)
        return text.replace(visits["path"], quoted(sheet)), [
            f"Of {_patients(len(patients))}, {whole} have three visits."
        ]
    cohort, files = config["cohort"], list_files(folder)
    text = text.replace("path: your-download", f"path: {quoted(folder)}")
    lacking = []
    for key in (key for key in ("attributes", "patients") if key in cohort):
        name = cohort[key]["path"]
        places = [*(folder / file.path for file in files), folder.parent / name]
        if table := next((place for place in places if place.name == name and place.is_file()), None):
            text, cohort[key]["path"] = text.replace(f"path: {name}", f"path: {quoted(table)}"), str(table)
        elif key == "attributes":
            text = text.replace("  attributes:", "  # attributes:")
            lacking.append(f"{name} is not in or beside the folder, so `attributes` is left as a comment.")
        else:  # It stays in the config, since a run without it would split patients.
            del cohort[key]
            lacking.append(
                f"{name} is not in or beside the folder, so those patients are only file names. Before you "
                "run, name in `cohort.patients` the table that says whose each picture is."
            )
    if cohort["source"] != "files":
        return text, [_account_of_dicom(survey_dicom(folder, files), files), *lacking]
    found = match_files(folder, cohort["images"], cohort["masks"], patients=cohort.get("patients"))
    return text, [*_account_of(found), *lacking]


def _account_of(found: Matches) -> Iterator[str]:
    """What matched and what did not."""
    entries = found.entries
    yield _count(entries)
    shown = next((entry for entry in entries if entry.masks), entries[0])
    size = f" and {len(shown.slices[shown.image]) - 1} more slices" if shown.image in shown.slices else ""
    yield f"  Patient {shown.patient!r} has {shown.image}{size}, with {some_of(shown.masks) or 'no mask'}."
    groups = {
        "Without a mask": [entry.image for entry in entries if not entry.masks],
        "Masks that fit no one image": list(found.unpaired),
        "Matched by no pattern": found.unmatched,
    }
    yield from (f"{title} ({len(paths)}): {some_of(paths)}" for title, paths in groups.items() if paths)
    if problems := [entry.problem for entry in entries if entry.problem]:
        yield f"To be refused ({len(problems)}), the first because {problems[0]}."


def _count(entries: Sequence[Entry]) -> str:
    patients, drawn = {entry.patient for entry in entries}, sum(bool(entry.masks) for entry in entries)
    return f"Found {len(entries)} series of {_patients(len(patients))}. Series with a mask: {drawn}."


def _patients(count: int) -> str:
    return f"{count} patient{'s' * (count != 1)}"


def _layout(folder: Path, named: Sequence[str], documents: Sequence[str], survey: Survey) -> Layout | None:
    """Volumes come before pictures, which beside them are mostly previews. DICOM needs masks to be paired."""
    pictures = [name for name in named if is_picture(name)]
    volumes = [name for name in named if not is_picture(name)]
    tries = [layout_of(folder, names, documents) for names in (volumes, pictures) if names]
    if volumes and (folders := sorted(survey.folders - {""})):
        tries.append(infer_layout(volumes, folders, pictures=False))
    layouts = [layout for layout in tries if layout and (layout.masks or not survey.modalities)]
    return min(layouts, key=lambda layout: not layout.masks, default=None)


def _lists_images(table: Path) -> bool:
    if _of_visits(table):
        return True
    with suppress(InputError):
        return any((table.parent / entry.image).exists() for entry in read_entries(table))
    return False


def _of_visits(sheet: Path) -> Proposal | None:
    """If the sheet dates three visits or more. The forecast is of the last."""
    try:
        visits = common_visits(sheet)
        chosen = [*visits[:2], *visits[2:][-1:]]
        patients = read_patients(sheet, chosen) if len(chosen) == 3 else []
    except InputError:
        return None
    if not patients:
        return None
    whole = sum(len(patient.visits) == 3 and not patient.problem for patient in patients)
    proposal = Proposal(forecast=f"forecast:\n  cohort: {{source: sheet, path: {quoted(sheet)}}}\n")
    proposal.forecast += (
        f"  visits: {quoted(chosen)}\n  # covariates: [age]  # columns known at the second visit\n"
    )
    proposal.lines = ["# The visits under `forecast` are read by this section's keys.", "lesion_segments: []"]
    proposal.account.append(
        f"{sheet.name} lists the visits {', '.join(visits)}, so a forecast of {chosen[2]} from {chosen[0]} "
        f"and {chosen[1]} is proposed. Of {_patients(len(patients))}, {whole} have all three."
    )
    return proposal


def _of_sheet(sheet: Path) -> Proposal:
    if proposal := _of_visits(sheet):
        return proposal
    proposal = Proposal(["source: sheet", f"path: {quoted(sheet)}"])
    try:
        entries = read_entries(sheet)
    except InputError as error:
        proposal.account.append(f"The sheet needs mending before the run: {error}")
        return proposal
    proposal.account.append(f"{sheet.name}: {_count(entries)}")
    names = [name for entry in entries for name in (entry.image, *entry.masks, *entry.organs)]
    if lost := [name for name in names if not (sheet.parent / name).exists()]:
        proposal.account.append(f"Not found from the sheet's folder ({len(lost)}): {some_of(lost)}")
    _hint_channel(proposal, sheet.parent, entries)
    _of_masks(proposal, sheet.parent, entries)
    return proposal


def _of_files(folder: Path, layout: Layout, tables: Sequence[Path]) -> Proposal:
    found = match_files(folder, layout.images, layout.masks)
    proposal = Proposal(["source: files", f"path: {quoted(folder)}"])
    for key, pattern in layout._asdict().items():
        if pattern:
            proposal.set(key, pattern)
            proposal.account.append(proposal.lines[-1])
    proposal.account += _account_of(found)
    if not layout.masks:
        proposal.hint('masks: "masks/{patient}.*"', "No names set masks apart. Give their pattern.")
    elif (
        "*" in layout.masks and "{patient" in layout.masks and len(kinds := _kinds_of_mask(found.entries)) > 1
    ):
        why = f"All kinds of mask are united as lesion: {some_of(kinds, 8)}. `ignore` leaves a kind out."
        proposal.hint(f'ignore: ["*{kinds[-1].split()[0]}*"]', why)
    _hint_channel(proposal, folder, found.entries)
    _of_masks(proposal, folder, found.entries)
    if "{channel}" not in layout.images and (
        others := [path for path in found.unmatched if is_volume(folder / path)]
    ):
        why = f"To read further sequences, such as {others[0]}, put {{channel}} where their names differ."
        proposal.hint('channel: ["flair", "t1c"]', why)
    _hint_attributes(proposal, folder, tables, [(entry.patient, entry.image) for entry in found.entries])
    return proposal


def _of_masks(proposal: Proposal, folder: Path, entries: Sequence[Entry]) -> None:
    """Their background, and which of their labels are lesions."""
    masks, labels = [mask for entry in entries for mask in entry.masks], set[str]()
    with suppress(InputError):  # The run says what is wrong with a file.
        for path in filter(is_document, spread(sorted(set(masks)))):
            labels |= {shape.label for one in read_drawings(folder / path).every for shape in one.shapes}
        if masks and (dataset := dataset_of(folder, masks[0])):
            labels = {name for value, name in label_names(folder / dataset).items() if value} - {"ignore"}
    if len(labels) > 1:
        _hint_lesions(proposal, sorted(labels), "All are lesions")
    elif labels:
        proposal.account.append(f"The lesions are called {quoted(labels.pop())}.")
    elif background := mask_background(folder, list(filter(is_picture, masks))):
        proposal.set("mask_background", background)
        proposal.account.append(f"{proposal.lines[-1]}, since that surrounds the masks. Check an overlay.")
    elif any(is_volume(folder / mask) for mask in masks[:1]):
        why = "Every label but 0 counts as lesion. If some are organs, name those that are lesions."
        proposal.hint('lesion_segments: ["2"]', why)


def _hint_lesions(proposal: Proposal, labels: Sequence[str], otherwise: str) -> None:
    likely = [label for label in labels if re.search("gtv|tumou?r|lesion|nodule|mass|cancer", label, re.I)]
    listed = ", ".join(map(quoted, labels[:30])) + (" and more" if labels[30:] else "")
    proposal.hint(f"lesion_segments: {quoted((likely or labels)[:3])}", f"Outlines: {listed}. {otherwise}.")


def _of_dicom(
    folder: Path, files: Sequence[File], survey: Survey, named: Sequence[str], tables: Sequence[Path]
) -> Proposal:
    proposal = Proposal(["source: folder", f"path: {quoted(folder)}"], [_account_of_dicom(survey, files)])
    if named:
        proposal.account.append(f"Not read, since `folder` takes only DICOM ({len(named)}): {some_of(named)}")
    if labels := sorted(survey.segments, key=lambda label: (-survey.segments[label], label)):
        must = "The run stops until you name the lesions" if survey.several_structures else "All are lesions"
        _hint_lesions(proposal, labels, must)
    _hint_attributes(proposal, folder, tables, [(patient, "") for patient in sorted(survey.patients)])
    return proposal


def _account_of_dicom(survey: Survey, files: Sequence[File]) -> str:
    if not survey.modalities:
        return f"Found no scans. The folder holds {some_of([file.path for file in files]) or 'no files'}."
    kinds = ", ".join(f"{count} {name}" for name, count in survey.modalities.most_common())
    seen = f"{survey.looked_at} of the {len(files)} files"
    return f"Found DICOM of {_patients(len(survey.patients))}. Among {seen} are {kinds}."


def _kinds_of_mask(entries: Iterable[Entry]) -> list[str]:
    """The words that masks add to their images' names, the commonest first."""
    added = Counter(
        " ".join(word for word in words_of(stem_of(mask)) if word.isalpha() and word not in image)
        for entry in entries
        for image in [words_of(entry.image)]
        for mask in entry.masks
    )
    return [f"{words} ({count})" for words, count in added.most_common() if words]


def _hint_channel(proposal: Proposal, folder: Path, entries: Sequence[Entry]) -> None:
    for entry in entries[:: len(entries) // 8 + 1]:
        stack = entry.slices.get(entry.image, [entry.image])
        name = stack[len(stack) // 2] or entry.image
        # A picture that cannot be opened is left for the run to refuse.
        with (
            suppress(OSError, ValueError, Image.DecompressionBombError),
            Image.open(folder / name) as picture,
        ):
            red, green, blue = picture.convert("RGB").split()
            if ImageChops.difference(red, green).getbbox() or ImageChops.difference(red, blue).getbbox():
                why = f"{name} is read in colour. If its channels are sequences, choose one, or list them."
                return proposal.hint("channel: green", why)


def _hint_attributes(
    proposal: Proposal, folder: Path, tables: Sequence[Path], series: Sequence[tuple[str, str]]
) -> None:
    """A download often keeps its table beside the folder of images."""
    beside = sorted(path for ending in _TABLES for path in folder.parent.glob(f"[!.~]*{ending}"))
    for table in [*tables, *beside][:10]:
        fits: Counter[str] = Counter()
        with suppress(InputError, OSError):
            for column in _first_columns(table):
                with suppress(InputError):
                    found = find_attributes({"path": str(table), "match": column}, folder, series)
                    fits[column] = sum(bool(row.values) for row in found)
        for column, count in fits.most_common(1):
            if count and 2 * count >= len(series):
                line = f"attributes: {{path: {quoted(table)}, match: {quoted(column)}}}"
                return proposal.hint(line, f"{table.name} has a row for {count} of {len(series)}.")


def _first_columns(table: Path) -> list[str]:
    """Where tables keep their ids."""
    if table.suffix.lower() == ".xlsx":
        cells = next((rows[0].cells for rows in workbook_rows(table).values() if rows), [])
    else:
        with table.open(encoding="utf-8-sig", errors="replace") as text:
            cells = [cell.strip('" \n') for cell in re.split("[,;\t]", text.readline(1 << 16))]
    return [cell for cell in cells[:4] if cell]
