# `make` builds build/cordon. tools/tasks.mk has the targets that test, measure and lint it.

BUILD      ?= build
CLANG      ?= clang
BPFTOOL    ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS     ?= -O2 -g

PACKAGES := libbpf libcgroup yaml-0.1 jansson hogweed nettle gmp libcares zlib
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
            -Wmissing-prototypes -Wwrite-strings -Wvla -Wundef $(if $(WERROR),-Werror)
INCLUDES := -D_GNU_SOURCE -Iinclude -Iuser -isystem $(BUILD)/gen
HARDEN   := -fPIE -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE \
            -D_FORTIFY_SOURCE=2
COMPILE   = $(CC) -std=gnu11 $(INCLUDES) $(WARNINGS) $(HARDEN) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK      = $(CC) $(CFLAGS) -pie -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS)
LIBS      = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lresolv

CLI_SOURCES := $(wildcard user/cli/*.c)
LIB_SOURCES := $(filter-out $(CLI_SOURCES),$(wildcard user/*/*.c))
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/%.o)

.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/cordon

$(BUILD)/cordon: $(CLI_OBJECTS) $(BUILD)/libcordon.a
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/libcordon.a: $(LIB_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

clean:
	$(RM) -r $(BUILD)

-include tools/tasks.mk
-include $(CLI_OBJECTS:.o=.d) $(LIB_OBJECTS:.o=.d)
