# Writes further_answers.json: R's answers for what reference/derived.json lacks. Run it from this folder.
suppressMessages({library(glmmTMB); library(jsonlite)})

cases <- c(read_json("../reference/cases.json")$cases, read_json("../hard-cases/cases.json")$cases)
names(cases) <- sapply(cases, `[[`, "id")
table_of <- function(id) {
  paths <- file.path(c("../reference", "../hard-cases", "../../src/dispersio"), cases[[id]]$data)
  data <- read.csv(paths[file.exists(paths)][1])
  for (name in names(cases[[id]]$factors)) data[[name]] <- factor(data[[name]], unlist(cases[[id]]$factors[[name]]))
  data
}
family_of <- function(options) {
  make <- get(switch(options$family, gamma = "Gamma", beta = "beta_family", options$family))
  if (is.null(options$link)) make() else make(link = options$link)
}
tmb <- function(id) {
  options <- cases[[id]]$options
  do.call(glmmTMB, list(as.formula(cases[[id]]$formula), table_of(id), family_of(options),
    ziformula = as.formula(if (is.null(options$zi)) "~0" else options$zi),
    dispformula = as.formula(if (is.null(options$dispersion)) "~1" else options$dispersion)))
}
plain <- function(id, formula = cases[[id]]$formula, ...) {
  do.call(glm, list(as.formula(formula), family_of(cases[[id]]$options), table_of(id), control = list(epsilon = 1e-12, maxit = 100), ...))
}
each <- function(ids, f) sapply(ids, f, simplify = FALSE)
rows <- c(1, 9, 30, 47)

answers <- list(
  rows = rows - 1,
  predict = each(c("sal_hurdle_poisson", "chem_hurdle_nbinom2", "chem_zinb", "owls_zi_random", "owls_zinb1", "owls_slopes",
    "sal_dispersion", "owls_tweedie", "verbagg_beta", "sal_genpois", "ticks_nested", "sleep_ar1"), function(id) {
    fit <- tmb(id)
    types <- c(response = "response", link = "link")
    if (!is.null(cases[[id]]$options$zi)) types <- c(types, count = "conditional", zero = "zprob", zero_link = "zlink")
    lapply(list(typical = NA, conditional = NULL), function(form)
      lapply(types, function(type) lapply(predict(fit, table_of(id)[rows, ], type = type, re.form = form, se.fit = TRUE), unname)))
  }),
  glm_profile = each(c("gala_quasipoisson", "cbpp_quasibinomial", "gala_gamma", "quasi-non-integer"), function(id)
    unname(confint(profile(plain(id), alpha = 0.01, del = 0.05, maxsteps = 100)))),
  tmb_profile = each(c("chem_zinb", "par_zip", "quine_nbinom1", "cbpp_betabinomial"), function(id) {
    fit <- tmb(id)
    ends <- t(sapply(seq_along(fit$fit$par), function(j) TMB::tmbroot(fit$obj, j, sd.range = 12)))
    logged <- names(fit$fit$par) %in% c("betadisp", "theta")
    ends[logged, ] <- exp(ends[logged, ])
    unname(ends)
  }),
  tmb_wald_sd = each(c("sal_nbinom2", "owls_slopes"), function(id) {
    ends <- confint(tmb(id), full = TRUE)
    unname(ends[grepl("Std.Dev", rownames(ends)), 1:2, drop = FALSE])
  }),
  quasi_anova = anova(plain("gala_quasipoisson", "Endemics ~ 1"), plain("gala_quasipoisson", "Endemics ~ log(Area)"),
    plain("gala_quasipoisson"), test = "F"),
  type3 = drop1(plain("verbagg_glm_probit", contrasts = list(btype = "contr.sum", situ = "contr.sum")), ~., test = "LRT"),
  aliased_drop1 = drop1(glm(count ~ habitat * season, poisson, table_of("empty-cell")), test = "LRT"),
  separated_drop1 = suppressWarnings(drop1(glm(count ~ treatment + x, poisson, table_of("all-zero-level")), test = "LRT")),
  lm_prediction = unname(predict(lm(Reaction ~ poly(Days, 2), table_of("sleep_slopes_ml")), data.frame(Days = c(1, 12)),
    interval = "prediction")),
  spline_prediction = lapply(predict(plain("gala_poisson", "Endemics ~ splines::ns(log(Area), 3) + scale(Scruz) + poly(Elevation, 2)"),
    table_of("gala_poisson")[c(2, 5), ], se.fit = TRUE)[1:2], unname)
)
# With re.form = NA, glmmTMB 1.1.14 leaves the zero part's random effects in.
answers$predict$owls_zi_random$typical[c("response", "zero", "zero_link")] <- NULL
write_json(answers, "further_answers.json", digits = I(9), auto_unbox = TRUE, dataframe = "columns", na = "null")
