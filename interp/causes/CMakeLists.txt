target_sources(lprun-interp PRIVATE causes.c values.c sums.c unrounded.c regions.c scaling.c rows.c)
