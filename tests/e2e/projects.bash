# The small real projects of tests/fixtures/projects. Each has a script, `check`, that builds and
# tests it, and prints "passed" last.
# shellcheck disable=SC2034,SC2154

PROJECTS=(python node go rust java c chromium postgres nginx tmux git)

# take_project NAME: puts it in $WORK with its packages, and gives the caller an identity for git.
# PROJECT_PRESETS then has the options for the registries that it needs.
take_project() {
    local fetched=/var/cache/cordon-test/projects/$1
    PROJECT_PRESETS=()
    cp -R "$REPO/tests/fixtures/projects/$1/." "$WORK"
    case $1 in
    node)
        [[ -d $fetched ]] || skip 'tools/fetch-projects has not fetched its packages'
        cp -R "$fetched/." "$WORK"
        ;;
    python)
        lab_start pypi
        PROJECT_PRESETS=(-p pypi)
        ;;
    esac
    printf '[user]\nname = Tess Ter\nemail = tester@lab.test\n' >"$HOME/.gitconfig"
}
