"""TEK, PELT and ERNIE, which look entities up at run time, against UNTER. docs/baselines.md gives the method."""
