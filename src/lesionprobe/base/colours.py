"""One colour for each kind of outline, in every picture. The viewer's style sheet has the same."""

TRUE_OUTLINE, FOUND_OUTLINE, ORGAN_OUTLINE = (0, 229, 255), (57, 255, 20), (255, 176, 0)
