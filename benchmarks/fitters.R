# Time lme4 or glmmTMB on one job from fitters.py. Prints [seconds, log-likelihood], or null for a model that it lacks.
arguments <- commandArgs(trailingOnly = TRUE)
package <- arguments[1]
job <- jsonlite::fromJSON(arguments[2])
suppressMessages(library(package, character.only = TRUE))
table <- read.csv(job$path)
for (name in job$factors) table[[name]] <- factor(table[[name]])
table$trials <- if (is.null(job$weights)) 1 else table[[job$weights]]
model <- as.formula(job$formula)
nodes <- if (is.null(job$quadrature)) 1 else job$quadrature
side <- function(text, otherwise) as.formula(if (is.null(text)) otherwise else text)

fit <- NULL
if (package == "glmmTMB" && nodes == 1) {
  family <- switch(job$family, gamma = Gamma("log"), beta = beta_family(), get(job$family)())
  fit <- function() glmmTMB(model, table, family, ziformula = side(job$zi, "~ 0"),
                            dispformula = side(job$dispersion, "~ 1"), weights = trials, REML = isTRUE(job$reml))
} else if (package == "lme4" && is.null(job$zi) && !grepl("ar1", job$formula)) {
  mixed <- grepl("|", job$formula, fixed = TRUE)
  if (job$family == "gaussian") {
    fit <- function() lmer(model, table, REML = isTRUE(job$reml))
  } else if (job$family %in% c("poisson", "binomial")) {
    fit <- function() {
      if (mixed) glmer(model, table, job$family, weights = trials, nAGQ = nodes)
      else glm(model, job$family, table, weights = trials)
    }
  }
}
if (is.null(fit)) {
  cat("null")
  quit()
}

times <- c()
while (sum(times[-1]) < 1 && !(length(times) == 1 && times[1] > 5)) {
  began <- Sys.time()
  found <- suppressWarnings(suppressMessages(fit()))
  vcov(found)
  times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
}
loglik <- as.numeric(logLik(found))
if (nodes > 1) {  # glmer then measures from the saturated model
  trials <- weights(found)
  loglik <- loglik + sum(dbinom(round(getME(found, "y") * trials), trials, getME(found, "y"), log = TRUE))
}
cat(jsonlite::toJSON(c(median(if (length(times) > 1) times[-1] else times), loglik), digits = NA, na = "string"))
