"""Plots. Each `draw_*` function takes matplotlib axes first; `style` makes the figures that hold them."""
