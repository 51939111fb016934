"""The sentences of a NetworkDrift: its verdict, and what a reader needs to weigh it."""

import math
from collections.abc import Iterable, Iterator, Sequence

from ..._statistics import figure_cell
from .._layers import NO_MODULE, WHOLE_MODEL
from .._wording import counted, listed, shortened, trust_sentences
from ._report import NetworkDrift, Output, Parting, Place, Spread

MOST_LABELS = 6  # In one sentence.
LONGEST_NAME = 60
_MOST_NINES = 9


def cosine_text(cosine: float) -> str:
    """Rounded down, two digits after the last of its nines."""
    if not 0 < cosine < 1:
        return f"{cosine:.2g}"
    nines = math.floor(-math.log10(1 - cosine))
    if nines > _MOST_NINES:
        return f"1 - {1 - cosine:.1e}"
    return f"{math.floor(cosine * 10 ** (nines + 2)) / 10 ** (nines + 2):.{nines + 2}f}"


def name_text(name: str) -> str:
    return shortened(name, LONGEST_NAME)


def place_text(place: Place) -> str:
    operator, name = name_text(place.operator), name_text(place.name)
    if name.startswith(NO_MODULE):
        return operator + name.removeprefix(NO_MODULE)
    if name.startswith(WHOLE_MODEL):
        return f"the model's own {operator}{name.removeprefix(WHOLE_MODEL)}"
    return f"{operator} in {'module ' * name[0].isdigit()}{name}"


def _labels(labels: Iterable[str]) -> str:
    return listed(map(name_text, labels), MOST_LABELS)


def could_change(report: NetworkDrift) -> tuple[int, str]:
    """How many things a Spread's `changed` is counted among, and what one is called."""
    output = report.output
    if output.sequences:
        return output.sequences, "generated sequence"
    if output.kind == "embeddings":
        found = (gpu.similarity.queries for gpu in report.gpus.values() if gpu.similarity)
        return max(found, default=0), "nearest neighbour"
    if output.kind == "values":
        return 0, ""
    return report.predictions, "predicted token" if output.kind == "tokens" else "prediction"


def _changes(report: NetworkDrift, spreads: Sequence[Spread]) -> str:
    total, thing = could_change(report)
    most = max(each.changed[1] for each in spreads)
    is_bound = any(each.changed != (most, most) for each in spreads)
    if not total:
        return ""
    if not most:
        if report.output.sequences:
            total, thing = report.predictions, "generated token"
        if total == 1:
            return f"the {thing} does not change"
        return f"none of {counted(total, thing)} changes"
    verb = "changes" if most == 1 else "change"
    text = f"{'up to ' * is_bound}{most:,} of {counted(total, thing)} {verb}"
    if total == 1:
        text = f"the {thing} {'can change' if is_bound else 'changes'}"
    steps = [each.first_step for each in spreads if each.first_step is not None]
    return text + (
        f" (at token {min(steps) + 1:,}{' at the earliest' * is_bound})" if steps else ""
    )


def _finding(report: NetworkDrift, given: Sequence[Spread | None]) -> str:
    spreads = [each for each in given if each]
    if len(spreads) < len(given):
        return "the output does not even keep its shape"
    parts = [_changes(report, spreads)]
    if cosines := [each.cosine[0] for each in spreads if each.cosine]:
        parts.insert(0, f"the least cosine similarity is {cosine_text(min(cosines))}")
    errors = [x for each in spreads for x in each.relative or ()]
    what = "the values" if report.output.kind == "values" else "the logits"
    if any(each.nonfinite[1] for each in spreads):
        parts = ["the output's infinities or NaNs differ", _changes(report, spreads)]
    elif all(map(is_zero, spreads)) and errors:
        if all(each.exact for each in spreads):
            return "the output is the same"
        return "the emulated output is the same, but it is not known that a real one would be"
    elif errors and not cosines:
        bound = "up to " * (len(set(errors)) > 1)
        parts.append(f"{what} differ by {bound}{figure_cell(max(errors))} (relative)")
    text = ", and ".join(filter(None, parts))
    if any(each.unknown and each.orders == 1 for each in spreads):
        return f"{text}, in the one order of summation that is assumed"
    tried = ", judging by a sample of plausible orders of summation"
    return text + tried * any(each.unknown for each in spreads)


def is_zero(spread: Spread) -> bool:
    return not (spread.changed[1] or spread.nonfinite[1] or max(spread.relative or (0,)))


def _with_recipe(label: str, recipe: str | None) -> str:
    shown = name_text(label)
    return f"{shown} with {name_text(recipe)}" if recipe and recipe not in label else shown


def reference_text(report: NetworkDrift) -> str:
    if report.reference == "f64":
        return "the f64 reference"
    return _with_recipe(report.reference, report.reference_recipe)


def _gpus_text(report: NetworkDrift) -> str:
    first, *others = recipes = [gpu.recipe for gpu in report.gpus.values()]
    if first and others and set(others) == {first}:
        return f"{_labels(report.gpus)}, each with {name_text(first)}"
    return listed(map(_with_recipe, report.gpus, recipes), MOST_LABELS)


def _is_among_gpus(report: NetworkDrift) -> bool:
    """The verdict is about the GPUs among themselves, unless the caller has chosen a reference."""
    return bool(report.pairs) and report.reference == "f64"


def has_nothing_to_compare(report: NetworkDrift) -> bool:
    spreads = (gpu.spread for gpu in report.gpus.values())
    is_broken = 0 < report.output.nonfinite == report.output.values
    return is_broken and not any(each and each.nonfinite[1] for each in spreads)


def _breakdowns(report: NetworkDrift) -> str:
    """GPUs that all overflow alike agree among themselves, so this goes by the reference."""
    broken = {
        label: gpu.spread.nonfinite[0]
        for label, gpu in report.gpus.items()
        if gpu.spread and gpu.spread.nonfinite[1]
    }
    if not broken or report.output.nonfinite:
        return ""
    layers = (x for x in report.layers for y in broken if (z := x.built_up[y]) and z.nonfinite)
    where = next((f", first from {place_text(Place(x.name, x.operator))}" for x in layers), "")
    verb = "has" if all(broken.values()) else "can have"
    return (
        f"on {_labels(broken)} the output {verb} infinities or NaNs that "
        f"{reference_text(report)} lacks{where}"
    )


def verdict(report: NetworkDrift) -> str:
    subject = f"{shortened(report.model, 2 * LONGEST_NAME)} in {report.type}, on {report.input}"
    if has_nothing_to_compare(report):
        answer = "the output is all NaNs or infinities, in the reference too, so it tells nothing"
    elif breakdowns := _breakdowns(report):
        answer = breakdowns
    elif _is_among_gpus(report):
        answer = (
            f"between {_gpus_text(report)}, {_finding(report, [x.spread for x in report.pairs])}"
        )
    else:
        answer = f"from {reference_text(report)} to {_gpus_text(report)}, {_from_reference(report)}"
    return f"{subject}: {answer}."


def _from_reference(report: NetworkDrift) -> str:
    return _finding(report, [gpu.spread for gpu in report.gpus.values()])


def _cost_of_recipes(report: NetworkDrift) -> str:
    """GPUs that share a recipe can agree well, and all be far from the model without it."""
    if not _is_among_gpus(report) or not any(gpu.recipe for gpu in report.gpus.values()):
        return ""
    return f"Against {reference_text(report)}, which converts nothing, {_from_reference(report)}."


def common_parting(report: NetworkDrift) -> Parting | None:
    """Of those whom the verdict is about, if they all part at one place. It needs no table."""
    compared = report.pairs if _is_among_gpus(report) else report.gpus.values()
    partings = {each.parting for each in compared}
    return partings.pop() if len(partings) == 1 else None


def _where_they_part(report: NetworkDrift) -> str:
    if (parting := common_parting(report)) is None:
        return ""
    if _is_among_gpus(report):
        who = "Any two first part" if len(report.pairs) > 1 else "They first part"
    else:
        who = "Each first parts from the reference" if report.pairs else "They first part"
    if parting.at:
        start = f"{who} at {place_text(parting.at)}."
    elif parting.unmodelled:
        start = "No layer differs from the same input."
    else:
        start = "No operator's result differs in the emulation."
    return " ".join([start, *(text for _, text in doubts_about([parting]))])


def _batch_verdict(report: NetworkDrift) -> str:
    groups: dict[str, list[str]] = {}
    for label, gpu in report.gpus.items():
        if not gpu.batches:
            return ""
        spreads = [batch.spread for batch in gpu.batches]
        if any(x.differing_rows and x.spread and not x.spread.unknown for x in gpu.batches):
            answer = "changes"
        elif not all(each and is_zero(each) for each in spreads):
            answer = "can change"
        elif all(each and each.exact for each in spreads):
            answer = "stays the same"
        else:
            answer = "is not known to stay the same"
        groups.setdefault(answer, []).append(label)
    sizes = listed((f"{batch.size:,}" for batch in gpu.batches), MOST_LABELS)
    answers = (f"{answer} on {_labels(labels)}" for answer, labels in groups.items())
    return f"In batches of {sizes}, a row's output {'; it '.join(answers)}."


def _trust(report: NetworkDrift) -> str:
    clauses = {name_text(label): gpu.trust for label, gpu in report.gpus.items()}
    if report.reference_trust:
        clauses[f"The reference, {name_text(report.reference)}"] = report.reference_trust
    return f"How far the figures can be trusted. {trust_sentences(clauses)}"


def opening(report: NetworkDrift) -> list[str]:
    notes = " ".join(f"{each[0].upper()}{each[1:]}." for each in report.notes)
    more = _where_they_part(report), _cost_of_recipes(report), _batch_verdict(report)
    findings = "" if has_nothing_to_compare(report) else " ".join(filter(None, more))
    return list(filter(None, [verdict(report), findings, notes, _trust(report)]))


def about_members(measured: str, others: Sequence[str]) -> str:
    name = f" ({name_text(measured)})" * bool(measured)
    return (
        f"only the output's first tensor{name} is measured, and not {_labels(others)}: pass "
        "logits=, a function of the output, to pick another"
    )


def about_nonfinite(output: Output, first: Place | None) -> str:
    where = f", and the first layer to give one is {place_text(first)}" if first else ""
    return (
        f"the reference's own output holds NaNs or infinities ({output.nonfinite:,} of "
        f"{counted(output.values, 'value')}), which the errors leave out{where}"
    )


def _what_was_measured(report: NetworkDrift) -> str:
    output = report.output
    name = f" ({name_text(output.name)})" * bool(output.name)
    kind = "generated tokens" if output.sequences else output.kind
    text = f"The output{name} is measured as {kind}"
    text += " (a guess: output= sets it)" * (output.guessed and not output.sequences)
    if output.padding:
        text += f", without {counted(output.padding, 'position')} of padding"
    if output.format:
        text += f", with ULPs of {output.format}"
    text += "."
    if output.sequences:
        text += " Steps after a changed token are not comparable, and are left out."
    if output.sequences and not output.format:
        text += (
            " For its logits, give generate output_logits=True and return_dict_in_generate=True."
        )
    return text


def _about_the_reference(report: NetworkDrift) -> str:
    if report.reference != "f64":
        return ""
    return "The reference sums every product in f64, and leaves the other operators to the CPU."


def _about_ranges(report: NetworkDrift) -> str:
    spreads = [pair.spread for pair in report.pairs]
    for gpu in report.gpus.values():
        spreads += [gpu.spread, *(batch.spread for batch in gpu.batches)]
    if not any(each and each.unknown and each.orders > 1 for each in spreads):
        return ""
    return (
        "Where a card's order of summation is not recorded, a range covers the assumed order and "
        "some plausible ones (variants= tries more), and errors get a quarter on top. Other "
        "figures are for the assumed order."
    )


def method(report: NetworkDrift) -> str:
    sentences = _what_was_measured(report), _about_the_reference(report), _about_ranges(report)
    return " ".join(filter(None, sentences))


def doubts_about(partings: Iterable[Parting]) -> Iterator[tuple[str, str]]:
    """Each with the mark that `parting_text` gives it."""
    found = list(partings)
    if places := dict.fromkeys(place_text(x.unknown) for x in found if x.unknown):
        yield (
            "[1]",
            f"Real cards may already part at {listed(places, 2)}, whose order is not known.",
        )
    if places := dict.fromkeys(place_text(x.unmodelled) for x in found if x.unmodelled):
        gap = (
            f"The emulated runs already differ at {listed(places, 2)}, but that is a gap in tcemu: "
            "for one of the two the CPU stands in there."
        )
        yield "[2]", gap


def parting_text(parting: Parting) -> str:
    marks = " [1]" * bool(parting.unknown) + " [2]" * bool(parting.unmodelled)
    if parting.at:
        return place_text(parting.at) + marks
    return f"not known{marks}" if marks else "nowhere in the emulation"
