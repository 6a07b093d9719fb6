# Writes model_matrices.json, R's answers for test_against_r.py. Run from this folder: Rscript model_matrices.R
library(splines)
set.seed(1)
n <- 24
data <- data.frame(
  y = rpois(n, 3), x = round(rnorm(n), 2), z = round(runif(n, 1, 9), 1), k = sample(rep(c(2, 10, 1), 8)),
  a = sample(rep(c("lo", "Mid", "top"), 8)), b = sample(rep(c("u", "v"), 12)), g = sample(rep(c("p", "q"), 12)),
  ok = runif(n) > 0.5, `rain (mm)` = rpois(n, 20), tied = c(rep(0, 10), 1:14), gap = c(NA, NA, round(rnorm(n - 2), 1)),
  check.names = FALSE
)
frame <- transform(data, a = factor(a, c("lo", "Mid", "top")))
names(frame) <- names(data)
new <- frame[3:6, ]
new$x <- c(-4, 0, 0.3, 5)
new$z <- c(0.2, 3, 5, 14)
sides <- c(
  "1", "x + a", "0 + a", "a - 1", "-1 + x + a + b", "0 + x:a + b", "0 + a:b", "a:b", "a * b", "b * a * x", "a + a:b",
  "b:a + a", "a / b", "a / b / g", "(a + b) / x", "a / (b + x)", "a / x - 1", "b %in% a", "a + b %in% a", "x:a",
  "x + x:a", "a + x:a", "x:z", "x:z:a + x:z", "a:b + b:g", "a:b + a:g + a:b:g", "(a + b + x)^2", "(a + b + g + x)^3",
  "(a + b + x)^2 - a:b", "(a + b) * (x + z)", "(a + b):(x + z)", "a * b - a", "a * b * g - a:b:g", "x + x + a - x",
  "0 + x + 1", "x - 0", "a - 1 + 1", "a * x - 1", "x * a + b - 1", "ok", "0 + ok", "ok * a", "I(x > 0)",
  "I(x>0 & z<=5):b", "I(!ok)", "I(ok * x)", "I(a == 'lo')", "I(a %in% c('lo','top'))", "I(k != 2)", "I(x^2) + I(x/2)",
  "I(x**3)", "I(-x^2)", "I(2^-x)", "I((x+1)*z-3)", "I(z %% 2) + I(z %/% 2)", "I(x*100000) + I(z*0.0001)",
  "I(x*1e3) + I(z*.50)", "I(x+123456.7) + I(z*2L)", "log(z) + sqrt(z) + exp(x)", "log(z+1) + log(z,2) + log(z, base=10)",
  "log1p(z) + log10(z) + abs(x)", "sin(2*pi*z/12)", "asin(sqrt(z/20))", "qlogis(z/20)", "pmax(x,0) + round(z)",
  "ifelse(x>0, z, 0)", "ifelse(x>0, 'up', 'down')", "I(x-mean(x)) + I(z/sd(z))", "as.numeric(a)", "as.numeric(ok)",
  "scale(x)", "scale(x, scale=FALSE)", "scale(z, center=F)", "scale(z, 5, 2)", "scale(log(z)) * b", "I(scale(x)^2)",
  "poly(x,1)", "poly(x,2)", "poly(z, degree=4)", "poly(x,3,raw=TRUE)", "poly(x,2) * a", "a:poly(x,2)",
  "poly(x,2):poly(z,2)", "bs(x)", "bs(x,5)", "bs(z, df=4, degree=2)", "bs(z, knots=c(3,6), degree=1)",
  "0 + bs(x, df=5, intercept=TRUE)", "ns(x)", "ns(x,2)", "ns(x,df=4)", "splines::ns(z, knots=c(4,6))",
  "ns(z, 3, Boundary.knots=c(2,8))", "0 + ns(x, 4, intercept=TRUE)", "ns(tied, 3)", "bs(tied, 6)", "factor(k)",
  "as.factor(k) * x", "factor(k, levels=c(10,1,2))", "factor(k, labels=c('one','two','ten'))", "relevel(a, ref='top')",
  "relevel(factor(k), '10')", "interaction(b, g)", "`rain (mm)` * b", "log(`rain (mm)`)", "`x` + z",
  "x + offset(log(z))", "offset(x) + a + offset(z)", "gap + scale(x)", "gap + ns(z, 3) + poly(x, 2)", "scale(gap)",
  ". - gap - tied"
)
# Two fixed projections stand for each column, which keeps the file small.
digest <- function(m) unname(t(m) %*% cbind(sin(seq_len(nrow(m))), 1))
answer <- function(side) {
  used <- if (startsWith(side, ".")) transform(frame, gap = 0) else frame
  names(used) <- names(frame)
  rows <- model.frame(as.formula(paste("y ~", side)), used)
  terms <- terms(rows)
  matrix <- model.matrix(terms, rows)
  out <- list(formula = paste("y ~", side), terms = I(attr(terms, "term.labels")), names = I(colnames(matrix)),
              digest = digest(matrix))
  out$offset <- if (!is.null(model.offset(rows))) sum(model.offset(rows))
  # R recomputes these on new data, or fails where a level is absent.
  if (!grepl("mean\\(|I\\(scale|labels|relevel|scale\\(z, 5", side)) {
    fresh <- suppressWarnings(model.frame(terms, new, xlev = .getXlevels(terms, rows)))
    out$new <- digest(model.matrix(terms, fresh))
  }
  out
}
changes <- list(
  c("y ~ a * b", ". ~ . - a:b"), c("y ~ a * b", "~ . - a"), c("y ~ x + a", "log(.) ~ . * z"),
  c("y ~ x + a + b", ". ~ .^2"), c("y ~ x", "z ~ ."), c("y ~ x", ". ~ a"), c("y ~ x", ". ~ . - x")
)
updates <- lapply(changes, function(pair) c(pair, deparse1(update(as.formula(pair[1]), as.formula(pair[2])))))
json <- function(x) jsonlite::toJSON(x, digits = I(11), auto_unbox = TRUE, dataframe = "columns", na = "null")
writeLines(c(
  paste0('{"data": ', json(data), ","), paste0('"new": ', json(`rownames<-`(new, NULL)), ","),
  paste0('"updates": ', json(updates), ","), '"cases": [',
  paste(sapply(sides, function(side) json(answer(side))), collapse = ",\n"), "]}"
), "model_matrices.json")
