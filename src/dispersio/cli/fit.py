"""`dispersio fit`."""

from dispersio.cli import shared


def fit(
    table: shared.TableArgument,
    formula: shared.FormulaArgument,
    family: shared.Family = None,
    link: shared.Link = None,
    zi: shared.Zi = None,
    dispersion: shared.Dispersion = None,
    weights: shared.Weights = None,
    olre: shared.Olre = False,
    reml: shared.Reml = False,
    quadrature: shared.Quadrature = None,
    levels: shared.Levels = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
    decimal: shared.Decimal = None,
    as_json: shared.Json = False,
) -> None:
    """Fit one model and print its summary."""
    from dispersio.api.fit import fit as fit_model

    fitted = fit_model(
        formula,
        shared.open_table(table, levels, sheet, missing, decimal),
        family=family,
        link=link,
        zi=zi,
        dispersion=shared.formula_or_value(dispersion),
        weights=weights,
        olre=olre,
        reml=reml,
        quadrature=quadrature,
    )
    if as_json:
        shared.print_json(fitted.to_dict(), fitted)
    else:
        print(fitted.summary())


COMMANDS = (fit,)
