"""What a check found, as text."""

from ..._terminal import format_table, printable
from ._checker import CHECKS_OF_A_KIND, Checker, Finding


def _remark(finding: Finding) -> str:
    if finding.wrongly_claimed:
        return f"the verdict wrongly claimed {finding.wrongly_claimed}: please report this"
    return "; ".join(sorted(finding.doubts))


def summary(checker: Checker) -> str:
    findings = sorted(checker.findings.values(), key=lambda x: (-x.differ, x.operator, x.dtype))
    checked, differ = (sum(getattr(x, name) for x in findings) for name in ("checked", "differ"))
    if not checked:
        return "tcemu: the script ran no operator on the card, so nothing was checked."
    head = (
        f"tcemu: {differ or 'none'} of {checked} checked calls differ between the card and the "
        f"emulated {printable(checker.gpu)}. The first {CHECKS_OF_A_KIND} calls of each operator, "
        "shape and layout were checked."
    )
    rows = ((x.operator, x.dtype, x.calls, x.checked, x.differ, _remark(x)) for x in findings)
    return f"{head}\n{format_table('operator|type|>calls|>checked|>differ|doubts', rows)}"
