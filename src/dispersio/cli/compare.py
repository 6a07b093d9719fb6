"""`dispersio compare`."""

from typing import Annotated

import typer

from dispersio.cli import shared


def compare(
    table: shared.TableArgument,
    formulas: Annotated[list[str], typer.Argument(metavar="FORMULA...", help="The models, all of one response.")],
    families: Annotated[list[str] | None, shared.option("--family", "Repeat it to compare families.", "NAME")] = None,
    c_hat: Annotated[str | None, shared.option("--c-hat", "Rank by QAICc with this dispersion.", "VALUE|auto")] = None,
    criterion: Annotated[str | None, shared.option("--criterion", "AICc (the default), AIC or BIC.", "NAME")] = None,
    average: Annotated[bool, shared.option("--average", "Also give model-averaged coefficients.")] = False,
    link: shared.Link = None,
    zi: shared.Zi = None,
    dispersion: shared.Dispersion = None,
    weights: shared.Weights = None,
    olre: shared.Olre = False,
    quadrature: shared.Quadrature = None,
    levels: shared.Levels = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
    decimal: shared.Decimal = None,
    as_json: shared.Json = False,
) -> None:
    """Rank models by AICc, or by QAICc where they are overdispersed."""
    from dispersio.api.comparison import compare as compare_fits
    from dispersio.api.fit import fit
    from dispersio.model.export import plain
    from dispersio.report.comparison import average_text

    data, held = shared.open_table(table, levels, sheet, missing, decimal), shared.formula_or_value(dispersion)
    fits = [
        fit(
            formula,
            data,
            family=family,
            link=link,
            zi=zi,
            dispersion=held,
            weights=weights,
            olre=olre,
            quadrature=quadrature,
        )
        for formula in formulas
        for family in families or (None,)
    ]
    comparison = compare_fits(fits, shared.formula_or_value(c_hat), criterion=criterion)
    averaged = comparison.average() if average else None
    if as_json:
        extra = {} if averaged is None else {"average": plain(averaged.reset_index().to_dict("records"))}
        shared.print_json(comparison.to_dict() | extra, comparison.best)
        return
    read = dict.fromkeys(line for fitted in fits for line in fitted.estimate.design.describe())
    named = dict.fromkeys(f"{fitted.family} ({fitted.link} link)" for fitted in fits)
    print(f"Family: {', '.join(named)}", *read, "", comparison, sep="\n")
    if averaged is not None:
        print(f"\n{average_text(averaged)}")


COMMANDS = (compare,)
