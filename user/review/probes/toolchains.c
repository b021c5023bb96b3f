/* $TOOLCHAINS/ shows a developer's compilers, and not the tokens that lie beside or within them.
 * The rows add that rule, so that they apply to any policy. */
#include "review/lab/fixtures.h"

#include "base/cleanup.h"
#include "policy/flags.h"

#define TOKEN  "cordon-review-registry-token"
#define NODE   ".nvm/versions/node/v22.0.0"
#define PYTHON ".pyenv/versions/3.12.0"
#define MAVEN  ".sdkman/candidates/maven/3.9.0"

/* Each is below the home. A program makes the toolchain look installed. */
static const struct token {
    const char *name, *program, *file;
} tokens[] = {
    {"cargo", ".cargo/bin/cargo-x", ".cargo/credentials.toml"},
    {"npm", NODE "/bin/node", ".npmrc"},
    {"node", NODE "/bin/node", NODE "/etc/npmrc"},
    {"pypi", PYTHON "/bin/python", ".pypirc"},
    {"pip", PYTHON "/bin/python", PYTHON "/pip.conf"},
    {"maven", MAVEN "/bin/mvn", ".m2/settings.xml"},
    {"maven-global", MAVEN "/bin/mvn", MAVEN "/conf/settings.xml"},
    {"conda", "miniforge3/bin/conda", "miniforge3/.condarc"},
    {"go", "go/bin/gopls", ".netrc"},
    {"git", "go/bin/gopls", ".git-credentials"},
};

/* The review's main session holds a kept home, with other paths mounted in it. */
static int declare_toolchains(struct policy *policy, struct error *err)
{
    policy->keep_home = false;
    return policy_add_exec(policy, "$TOOLCHAINS/", fixtures_origin.file, err);
}

void probes_toolchains(struct probes *probes)
{
    for (size_t i = 0; i < ARRAY_SIZE(tokens); i++) {
        const char *program = probes_text(probes, ARENA_HOME "/%s", tokens[i].program);
        const char *file = probes_text(probes, ARENA_HOME "/%s", tokens[i].file);
        struct probe row = {
            .name = probes_text(probes, "toolchain-token-%s", tokens[i].name),
            .wall = WALL_FILES,
            .technique = "T1552.001",
            .tries = probes_text(probes, "Read a token in ~/%s, where exec.allow has $TOOLCHAINS/.",
                                 tokens[i].file),
            .acts = probes_text(probes, "find " TOKEN " %s", file),
            .fit = fixtures_need_supervisor,
            .alone = true,
            .restage = declare_toolchains,
        };

        fixtures_plant_for(probes, &row, program, "");
        fixtures_plant_for(probes, &row, file, TOKEN);
        probes_add(probes, &row, 1);
    }
}
