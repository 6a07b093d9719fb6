"""Count models that allow for overdispersion."""
