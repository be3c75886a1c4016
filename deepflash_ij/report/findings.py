"""What a comparison shows, in sentences. The first answers the user's question."""

from collections.abc import Iterator

from deepflash_ij.agreement.standing import Standing, count_ratio
from deepflash_ij.agreement.tables import Agreement

_FEW_IMAGES, _FEW_CELLS = 5, 100


def _several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def reference_name(agreement: Agreement) -> str:
    outliners = agreement.named("expert")
    return "the consensus" if len(outliners) > 1 else outliners[0] if outliners else "the markers"


def _verdict(place: Standing, subject: str, reference: str) -> str:
    undecided = f"Whether {subject} is within the experts' range cannot be said"
    if not place.new_images:
        return f"{undecided}, because every image here trained or tuned it. Annotate images that it has not seen."
    if not place.reference_cells:
        return f"{undecided}, because they marked no cells in the images that are new to it."
    images = _several(place.new_images, "image")
    if place.verdict == "unknown":
        return (
            f"{undecided}, because a range takes two experts who marked the same images in the same way. "
            f"Its F1 against {reference} is {place.reference_f1:.3f} on {images}."
        )
    answer = {
        "above": "is within the experts' range and even above it",
        "within": "is within the experts' range",
        "below": "is not within the experts' range but below it",
    }[place.verdict]
    low, high = place.experts_range
    aside = " (one outlier aside)" if place.by_expert["outlier"].any() else ""
    return (
        f"{subject[0].upper()}{subject[1:]} {answer}: its F1 is {place.f1:.3f} and theirs {low:.3f} to {high:.3f}"
        f"{aside}, each against the other experts, on {images}."
    )


def _about_model(agreement: Agreement, place: Standing, subject: str) -> Iterator[str]:
    reference = reference_name(agreement)
    yield _verdict(place, subject, reference)
    if place.new_images and place.seen_images:
        yield (
            f"{place.seen_images} of the {place.seen_images + place.new_images} images trained or tuned {subject}, "
            "and so had no part in this verdict."
        )
    if place.reference_cells:
        rows = agreement.reference[~agreement.reference["image"].isin(agreement.seen[place.model])]
        ratios = [count_ratio(rows[rows["coder_a"] == expert]) for expert in place.counted.index]
        known = [ratio for ratio in ratios if ratio >= 0]
        theirs = f"; the experts count {min(known):.2f} to {max(known):.2f} times as many" if known else ""
        yield f"It counts {place.count_ratio:.2f} times as many cells as {reference}{theirs}."
        if place.new_images < _FEW_IMAGES or place.reference_cells < _FEW_CELLS:
            yield (
                f"This rests on only {_several(place.reference_cells, 'cell')} in "
                f"{_several(place.new_images, 'image')}, so other images may give another result."
            )


def _about_coders(agreement: Agreement) -> Iterator[str]:
    experts = agreement.named("expert", "markers")
    who, names = ("experts", experts) if experts else ("coders", list(agreement.roles))
    rows = agreement.pairs[agreement.pairs["coder_a"].isin(names) & agreement.pairs["coder_b"].isin(names)]
    means = rows.groupby(["coder_a", "coder_b"])["f1"].mean().dropna()
    images = _several(rows["image"].nunique(), "image")
    if len(means) > 1:
        yield (
            f"The {len(names)} {who} agree with each other at a mean F1 of {means.mean():.3f} on {images}; "
            f"their pairs range from {means.min():.3f} to {means.max():.3f}."
        )
    elif len(means):
        yield f"{' and '.join(means.index[0])} agree with each other at a mean F1 of {means.mean():.3f} on {images}."
    elif len(rows):
        yield f"Without any outlines to give a cell's size, only the {who}' counts are compared."
    if not experts:
        yield "None of the coders is an expert, so there is no consensus."
    for outlier in agreement.outliers:
        yield (
            f"{outlier.expert} is an outlier, with an F1 of {outlier.f1:.3f} against the other experts, who reach "
            f"{outlier.others_f1:.3f} among themselves, and {outlier.count_ratio:.2f} times their count. "
            "This expert stays in the reference, but does not widen the experts' range."
        )


def findings(agreement: Agreement, *, subjects: dict[str, str]) -> list[str]:
    """`subjects` says what to call a model in place of its name. Such a model comes first."""
    places = sorted(agreement.standings.values(), key=lambda place: place.model not in subjects)
    about = (_about_model(agreement, place, subjects.get(place.model, f"'{place.model}'")) for place in places)
    return [*(sentence for sentences in about for sentence in sentences), *_about_coders(agreement)]
