"""R² as text."""

from dispersio.inference.r2 import RSquared
from dispersio.report.text import Text, number, p_value, paragraph, table


def inflation_warning(found: RSquared) -> str | None:
    if found.olre is None or found.dispersion is None:
        return None
    return (
        f"The data are overdispersed (ratio {number(found.dispersion.ratio, 3)}, p-value "
        f"{p_value(found.dispersion.p_value)}), so this R² is inflated: it leaves the extra variance out. With an OLRE "
        f"(olre=True) marginal R² is {found.olre.marginal:.3f} and conditional R² is {found.olre.conditional:.3f}, "
        f"against {found.marginal:.3f} and {found.conditional:.3f}. analyze() finds the model to report."
    )


def r2_text(found: RSquared) -> Text:
    both = [found, *filter(None, [found.olre])]
    header = ["", "This fit", "With an OLRE"][: 1 + len(both)]
    measures = {"marginal": "Marginal R² (fixed effects)"}
    if found.group_variances:
        measures |= {"conditional": "Conditional R² (with the groups)", "icc": "ICC (adjusted)"}
    rows = [[title, *(f"{getattr(one, name):.3f}" for one in both)] for name, title in measures.items()]
    if found.intervals:
        header.insert(2, f"{100 * (found.level or 0):g}% interval")
        for row, name in zip(rows, measures, strict=True):
            row.insert(2, "{:.3f} to {:.3f}".format(*found.intervals[name]))
    variances = [["Variance on the link scale", *["This fit", "With an OLRE"][: len(both)]]]
    variances.append(["Fixed effects", *(number(one.fixed_variance) for one in both)])
    variances += [[name, *(number(one.group_variances[name]) for one in both)] for name in found.group_variances]
    if any(one.olre_variance for one in both):
        variances.append(["OLRE", *(number(one.olre_variance) for one in both)])
    variances.append(["Distribution", *(number(one.distribution_variance) for one in both)])
    notes = [*found.notes, inflation_warning(found)]
    if found.deviance_r2 is not None:
        notes.insert(0, f"Deviance pseudo-R² (1 - residual deviance / null deviance): {found.deviance_r2:.3f}")
    if found.intervals:
        failed = f"; {found.failed:,} more failed" if found.failed else ""
        notes.insert(0, f"Intervals from {found.replicates:,} bootstrap refits (seed {found.seed}){failed}.")
    sections = [paragraph(found.description, "Method: "), table([header, *rows]), table(variances)]
    return Text("\n\n".join(filter(None, [*sections, "\n".join(paragraph(note) for note in notes if note)])))
