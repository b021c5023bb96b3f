# `make` builds build/cordon and its helpers. tools/tasks.mk has the targets that test, measure and
# lint them, and tools/package/package.mk those that install them.

BUILD      ?= build
CLANG      ?= clang
HOSTCC     ?= cc
BPFTOOL    ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS     ?= -O2 -g
# Whose <asm/types.h> the BPF programs see. They are the same for x86-64 and arm64.
MULTIARCH  ?= $(shell $(HOSTCC) -print-multiarch)

MACHINE   = $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
PACKAGES := libbpf yaml-0.1 jansson hogweed nettle gmp libcares zlib
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
            -Wmissing-prototypes -Wwrite-strings -Wvla -Wundef $(if $(WERROR),-Werror)
INCLUDES := -D_GNU_SOURCE -Iinclude -Iuser -isystem $(BUILD)/gen
HARDEN   := -fPIE -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE \
            -D_FORTIFY_SOURCE=2
COMPILE   = $(CC) -std=gnu11 $(INCLUDES) $(WARNINGS) $(HARDEN) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK      = $(CC) $(CFLAGS) -pie -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS)
LIBS      = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lresolv -lhttp_parser

# Libraries to take from their archives. That shortens a start, but a fix to one then needs a
# rebuild: see docs/performance.md.
BUILT_IN ?=

CLI_SOURCES := $(wildcard user/cli/*.c)
LIB_SOURCES := $(filter-out $(CLI_SOURCES) $(wildcard user/*/program/*.c),\
                            $(wildcard user/*/*.c user/*/*/*.c))
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/%.o)

# user/NAME/program/ becomes cordon-NAME, so that a plain start does not pay to link HTTP and TLS,
# and root's part links no parser.
HELPER_SOURCES  := $(wildcard user/*/program/*.c)
HELPERS         := $(sort $(patsubst user/%/program/,%,$(dir $(HELPER_SOURCES))))
PACKAGES_api    := gnutls
PACKAGES_broker := libcurl gnutls
PACKAGES_issuer := libcurl gnutls
PACKAGES_probe  := gnutls
PACKAGES_sink   := libcurl gnutls
objects_of       = $(patsubst %.c,$(BUILD)/%.o,$(wildcard user/$1/program/*.c))
libraries_of     = $(if $(PACKAGES_$1),$(shell $(PKG_CONFIG) --libs $(PACKAGES_$1))) $(LIBS)

# The monitor gets these and no others, so code that needs another fails to link into it.
# tools/monitor-size reads the map.
MONITOR_LIBS = $(shell $(PKG_CONFIG) --libs libcgroup hogweed nettle gmp) \
               -Wl,--gc-sections,-Map=$(@D)/monitor.map

# BPF_PROG() declares arguments that a hook need not use, and programs have no prototypes.
BPF_FLAGS   := -target bpf -std=gnu11 -O2 -g -Iinclude \
               -idirafter /usr/include/$(MULTIARCH) \
               $(filter-out -Wmissing-prototypes,$(WARNINGS)) -Wno-unused-parameter
BPF_NETWORK := socket connect bind disguise egress ingress relay resolver collect frames
BPF_GUARD   := exec secret unix family fork
BPF_TRACED  := exec unix family fork
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
BPF_HEADERS := $(wildcard bpf/*.h include/cordon/*.h)
GENERATED   := $(addprefix $(BUILD)/gen/,network.skel.h guard.skel.h traced.skel.h bpf-abi.h filters.h \
                                            own-filters.h page-style.h)

.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/cordon $(BUILD)/cordon-runtime $(HELPERS:%=$(BUILD)/cordon-%)

$(BUILD)/cordon: $(CLI_OBJECTS) $(BUILD)/libcordon.a
	$(LINK) -o $@ $^ $(BUILT_IN:%=-l:lib%.a) $(filter-out $(BUILT_IN:%=-l%),$(LIBS))

$(BUILD)/cordon-runtime: | $(BUILD)/cordon
	ln -sf cordon $@

define helper
$(BUILD)/cordon-$1: $(call objects_of,$1) $(BUILD)/libcordon.a
	$$(LINK) -pthread -o $$@ $$(filter %.o,$$^) $(BUILD)/libcordon.a $$(call libraries_of,$1)
endef
$(foreach name,$(filter-out monitor init,$(HELPERS)),$(eval $(call helper,$(name))))

$(BUILD)/cordon-monitor: $(call objects_of,monitor) $(BUILD)/libcordon.a
	$(LINK) -o $@ $^ $(MONITOR_LIBS)

$(BUILD)/cordon-init: $(call objects_of,init) $(BUILD)/libcordon.a
	$(LINK) -o $@ $^ -Wl,--gc-sections,-Map=$(@D)/init.map

$(BUILD)/libcordon.a: $(LIB_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c $(BPF_HEADERS)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -fdebug-prefix-map=$(CURDIR)=. -c -o $@ $<

$(BUILD)/bpf/%.traced.o: bpf/%.bpf.c $(BPF_HEADERS)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -DTRACED -fdebug-prefix-map=$(CURDIR)=. -c -o $@ $<

$(BUILD)/bpf/network.o: $(BPF_NETWORK:%=$(BUILD)/bpf/%.bpf.o)
$(BUILD)/bpf/guard.o: $(BPF_GUARD:%=$(BUILD)/bpf/%.bpf.o)
$(BUILD)/bpf/traced.o: $(BPF_TRACED:%=$(BUILD)/bpf/%.traced.o)
$(BUILD)/bpf/network.o $(BUILD)/bpf/guard.o $(BUILD)/bpf/traced.o:
	$(BPFTOOL) gen object $@ $^

$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

# Pins are named for the programs themselves, so two builds never share maps by mistake. The name
# starts with a hash of the shared types, so one build can tell whether it can serve another's.
$(BUILD)/gen/bpf-abi.h: $(BUILD)/bpf/network.o $(BUILD)/bpf/guard.o $(BUILD)/bpf/traced.o
	@mkdir -p $(@D)
	echo "#define BPF_LAYOUT \"$$($(CLANG) $(BPF_FLAGS) -w -E -P $(sort $(wildcard include/cordon/*.h)) | \
		tr -d ' \n' | sha256sum | cut -c1-8)-\"" > $@
	echo "#define BPF_ABI BPF_LAYOUT \"$$(cat $^ | sha256sum | cut -c1-16)\"" >> $@

$(BUILD)/seccomp-compile: tools/seccomp-compile.c tools/seccomp-allowed.h tools/seccomp-own.h \
                          user/sandbox/filter.h user/base/confinement.h
	@mkdir -p $(@D)/gen
	$(HOSTCC) -std=gnu11 $(INCLUDES) $(WARNINGS) -o $@ $< -lseccomp

$(BUILD)/gen/filters.h: $(BUILD)/seccomp-compile
	$< $(MACHINE) session > $@

$(BUILD)/gen/own-filters.h: $(BUILD)/seccomp-compile
	$< $(MACHINE) own > $@

$(BUILD)/gen/page-style.h: user/review/report/page.css
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

$(BUILD)/user/review/report/page.o: $(BUILD)/gen/page-style.h
$(BUILD)/user/kernel/load.o: $(addprefix $(BUILD)/gen/,network.skel.h guard.skel.h traced.skel.h)
# Without optimising, gcc keeps the skeletons' unused calls of libbpf. This lets the linker drop them.
$(BUILD)/user/kernel/load.o: private COMPILE += -ffunction-sections
# Where this system's TLS clients find their roots, as its libcurl was built to.
$(BUILD)/user/config/roots.o: private COMPILE += -DROOTS_OF_TLS_LIBRARY='"$(shell curl-config --ca)"'
$(BUILD)/user/kernel/pins.o: $(BUILD)/gen/bpf-abi.h
$(BUILD)/user/sandbox/filter.o: $(BUILD)/gen/filters.h
$(BUILD)/user/base/confinement.o: $(BUILD)/gen/own-filters.h

clean:
	$(RM) -r $(BUILD)

-include tools/package/package.mk tools/tasks.mk
-include $(CLI_OBJECTS:.o=.d) $(LIB_OBJECTS:.o=.d) $(HELPER_SOURCES:%.c=$(BUILD)/%.d)
