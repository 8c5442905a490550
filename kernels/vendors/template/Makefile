# Builds mine.so against an installed lprun. `make check` runs the quick tier on it.
CFLAGS ?= -O2 -Wall -Wextra

mine.so: mine.c
	$(CC) $(CFLAGS) $(shell pkg-config --cflags lprun) -shared -fPIC mine.c -o $@

.PHONY: check
check: mine.so
	$(shell pkg-config --variable=lprun lprun) $(shell pkg-config --variable=corpus lprun) \
	  --tier quick --backend ./mine.so
