# The targets that test, measure and lint cordon. docs/testing.md describes them.

SANITIZE     := -O1 -g -U_FORTIFY_SOURCE -fno-omit-frame-pointer -fsanitize=address,undefined \
                -fno-sanitize-recover=all
FUZZ_SECONDS ?= 60
# How far the analyzer follows one function. Its own default, 225000, takes five times as long.
TIDY_NODES   ?= 25000
WERROR_BUILD ?= $(BUILD)/werror
SUBMAKE       = $(MAKE) --no-print-directory
# One build serves the unit tests and the fuzzers.
SANITIZED     = $(SUBMAKE) -s BUILD=$(BUILD)/sanitized CC=$(CLANG) \
                CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link'
# The longest first, so that the processors finish together.
CHECK_TIERS  := e2e guest-6.1 guest-6.12 guest-systemd unit guest-docker guest-podman e2e-member projects \
                e2e-sanitized kubernetes arm64 fuzz guest-projects guest-without-bpf guest-power-cut \
                guest-apparmor guest-tracing

names_in = $(basename $(notdir $(wildcard $1)))
# The linker's options for each WRAP() in a file: see tests/wrap.h.
wraps    = $$(sed -n 's/^WRAP(\(.*\));$$/-Wl,--wrap=\1/p' $1)

UNIT_TESTS    := $(or $(T),$(call names_in,tests/unit/*.c))
FUZZ_TARGETS  := $(or $(T),$(call names_in,tests/fuzz/*.c))
UNIT_PROGRAMS := $(UNIT_TESTS:%=$(BUILD)/unit/%)
FUZZ_PROGRAMS := $(FUZZ_TARGETS:%=$(BUILD)/fuzzers/%)
E2E_NAMES     := $(call names_in,tests/e2e/programs/*.c) \
                 $(sort $(notdir $(patsubst %/,%,$(dir $(wildcard tests/e2e/programs/*/*.c)))))
LAB_PROGRAMS  := $(addprefix $(BUILD)/lab/,$(call names_in,tools/lab/*.c))
BREACHED      := $(addprefix $(BUILD)/breached/,cordon cordon-monitor cordon-init cordon-broker)
TEST_SOURCES  := $(wildcard tests/*/*.c tests/e2e/programs/*.c tests/e2e/programs/*/*.c tools/lab/*.c)

.PHONY: cpython sanitized sanitized-build
.PHONY: demo check quick kubernetes bench unit unit-build unit-programs fuzz fuzz-build \
        fuzz-programs lab lab-base format lint lint-build lint-format lint-layers lint-shell \
        lint-python lint-monitor tidy

# These install what they need first, and so have no prerequisite that needs a package.

demo:
	@tools/setup demo
	@echo "Building cordon"
	@tools/build lab-base
	@tools/lab/run tools/demo/run

check:
	@tools/setup check
	@tools/check build $(subst $() ,+,$(CHECK_TIERS))

quick:
	@tools/setup check
	@tools/check build unit e2e-quick

sanitized:
	@tools/setup check
	@tools/build sanitized-build
	@SANITIZED=1 LAB_SLOWDOWN=2 tools/check build e2e+e2e-member

cpython:
	@tools/setup check
	@tools/build lab
	@tools/lab/run LAB_BUILT=1 ENGINE=$(or $(ENGINE),landlock) CALLER=member CPYTHON_ALL=1 \
		bats --print-output-on-failure tests/e2e/cpython.bats

kubernetes:
	@tools/setup check
	@tools/kubernetes/fetch
	@tools/build lab
	@tools/check kubernetes

bench:
	@tools/setup check
	@tools/build lab-base
	@tools/lab/run --no-capture ENGINE=$(ENGINE) python3 -B tools/bench/bench.py \
		$(if $(ROUNDS),--rounds $(ROUNDS)) $(B)

# Tests

unit: unit-build
	@tools/unit $(UNIT_TESTS:%=$(BUILD)/sanitized/unit/%)

unit-build:
	@+$(SANITIZED) unit-programs

fuzz: fuzz-build
	@tools/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS:%=$(BUILD)/sanitized/fuzzers/%)

fuzz-build:
	@+$(SANITIZED) fuzz-programs

# The probe stays plain: it runs inside sessions, and is what they are tried with.
sanitized-build:
	@+$(SANITIZED) $(BUILD)/sanitized/tests/sanitized/report.o
	@+$(SANITIZED) LDFLAGS=$(BUILD)/sanitized/tests/sanitized/report.o \
		$(addprefix $(BUILD)/sanitized/,cordon cordon-runtime \
		            $(addprefix cordon-,$(filter-out probe,$(HELPERS))))

unit-programs: $(UNIT_PROGRAMS)
fuzz-programs: $(FUZZ_PROGRAMS)
lab-base: all $(LAB_PROGRAMS)
lab: lab-base $(E2E_NAMES:%=$(BUILD)/tests/%) $(BREACHED) $(BUILD)/next/cordon \
     $(BUILD)/next/cordon-monitor

$(UNIT_PROGRAMS): $(BUILD)/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/libcordon.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS) -lcgroup -lcmocka

$(FUZZ_PROGRAMS): $(BUILD)/fuzzers/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/libcordon.a
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS) -lcgroup $(call wraps,tests/fuzz/$*.c)

$(LAB_PROGRAMS): $(BUILD)/lab/%: $(BUILD)/tools/lab/%.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

# cordon, its monitor, init and broker with stand-ins that take a wall down, to show that a review can fail.
$(BUILD)/breached/cordon: $(CLI_OBJECTS)
$(BUILD)/breached/cordon-monitor: $(call objects_of,monitor)
$(BUILD)/breached/cordon-init: $(call objects_of,init)
$(BUILD)/breached/cordon-broker: $(call objects_of,broker)
$(BREACHED): $(BUILD)/tests/breached/breach.o $(BUILD)/libcordon.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(BUILD)/libcordon.a $(call libraries_of,broker) -lcgroup \
		$(call wraps,tests/breached/breach.c)

# cordon under another name for its BPF programs, as after an upgrade.
$(BUILD)/next/pins.o: user/kernel/pins.c $(BUILD)/user/kernel/pins.o
	@mkdir -p $(@D)
	sed '/BPF_ABI/s/".*"/"0123456789abcdef"/' $(BUILD)/gen/bpf-abi.h >$(@D)/bpf-abi.h
	$(COMPILE) -I$(@D) -c -o $@ $<
$(BUILD)/next/cordon: $(BUILD)/next/pins.o $(CLI_OBJECTS) $(BUILD)/libcordon.a
	$(LINK) -s -o $@ $^ $(LIBS)
$(BUILD)/next/cordon-monitor: $(BUILD)/next/pins.o $(call objects_of,monitor) $(BUILD)/libcordon.a
	$(LINK) -s -o $@ $^ $(MONITOR_LIBS)

define e2e_program
$(BUILD)/tests/$1: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/e2e/programs/$1.c \
                   tests/e2e/programs/$1/*.c)) $(BUILD)/libcordon.a
	$$(LINK) -o $$@ $$(filter %.o,$$^) $(BUILD)/libcordon.a $$(LIBS)
endef
$(foreach name,$(E2E_NAMES),$(eval $(call e2e_program,$(name))))
$(BUILD)/tests/probe: $(patsubst %.c,$(BUILD)/%.o,\
                      $(filter-out %/https.c,$(wildcard user/probe/program/*.c)))

$(TEST_SOURCES:%.c=$(BUILD)/%.o): | $(GENERATED)
-include $(TEST_SOURCES:%.c=$(BUILD)/%.d)

# Style

PROJECT_FILES = $(shell find bpf include user tests tools .ci -type f -not -path '*/seeds/*' \
                        -not -path '*/fixtures/*' 2>/dev/null)
C_FILES       = $(filter %.c %.h,$(PROJECT_FILES))
SHELL_FILES   = $(sort $(filter %.bash %.bats,$(PROJECT_FILES)) \
                       $(shell grep -lsIE '^#!/(usr/)?bin/(env )?(ba)?sh$$' $(PROJECT_FILES)))
PYTHON_FILES  = $(filter-out tests/%,$(filter %.py,$(PROJECT_FILES)))
TIDY_FILES    = $(or $(F),$(filter %.c,$(C_FILES)))

format:
	clang-format -i $(C_FILES)

lint: lint-format lint-layers lint-shell lint-python lint-build
	@+$(SUBMAKE) tidy

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-layers:
	@tools/layers

lint-shell:
	@shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)

lint-python:
	@$(if $(PYTHON_FILES),mypy --strict --no-error-summary --cache-dir=$(BUILD)/mypy $(PYTHON_FILES))

lint-build:
	@+$(SUBMAKE) -s BUILD=$(WERROR_BUILD) WERROR=1 lab unit-programs \
		$(FUZZ_TARGETS:%=$(WERROR_BUILD)/tests/fuzz/%.o) lint-monitor

lint-monitor: $(BUILD)/cordon-monitor $(BUILD)/cordon-init
	@tools/monitor-size $(BUILD)/cordon-monitor
	@tools/monitor-size $(BUILD)/cordon-init

# One target a file, so that -j and -k apply. `make tidy F=user/base/text.c` checks one.
ifneq ($(filter tidy,$(MAKECMDGOALS)),)
tidy: $(TIDY_FILES:%=tidy/%)
endif

tidy/%: % $(GENERATED)
	@clang-tidy --quiet $< -- -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) \
		$(if $(filter $<,$(BPF_SOURCES)),$(BPF_FLAGS),-std=gnu11 $(INCLUDES) $(CPPFLAGS))
