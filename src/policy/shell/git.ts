/** The ways to call git that only look at a repository. */
import {
  type Arguments,
  GLOB,
  list,
  orHere,
  type Program,
  program,
  type Read,
  reads,
  scriptAndFiles,
} from "./options.ts"

const CHANGES = "may change the repository"

const DIFF = `-psuwbzRWar -UMCBSG? --patch --no-patch --stat --shortstat --numstat --dirstat --summary --compact-summary
  --name-only --name-status --raw --check --color --no-color --word-diff --color-words --color-moved --unified --minimal
  --patience --histogram --diff-filter --ignore-all-space --ignore-space-change --ignore-blank-lines --ignore-cr-at-eol
  --ignore-space-at-eol --find-renames --find-copies --no-renames --relative --no-prefix --function-context --quiet
  --exit-code --no-ext-diff --no-textconv --cached --staged --merge-base --full-index --binary --no-commit-id`

const HISTORY = `${DIFF} -0123456789igEFmc -nL? --oneline --graph --decorate --no-decorate --all --branches --tags --remotes
  --format --pretty --abbrev --abbrev-commit --date --since --until --after --before --author --committer --grep --skip
  --all-match --invert-grep --regexp-ignore-case --max-count --reverse --merges --no-merges --first-parent --follow
  --left-right --cherry-pick --topo-order --date-order --parents --ancestry-path --count --not --no-walk --full-history
  --simplify-by-decoration --source --root --cc`

const REFS = `--sort= --format= --points-at= --contains --no-contains --merged --no-merged --color --no-color`

/** A revision is a harmless path, so each operand is judged as one. `HEAD:.env` names a file too. */
const inspect = ({ operands, options }: Arguments) => {
  // An option's value may have been `--`, and then git reads on for options.
  if (operands.some((operand) => /^-./s.test(operand))) return "has an option after --"
  if (options.some(([, value]) => /%[-+ ]?G|%\(\*?signature/.test(value))) return "would run gpg"
  const ranges = options.flatMap(([name, value]) => (name === "-L" ? [value] : []))
  const inRevisions = [...operands, ...ranges].flatMap((text) => /:([^:]+)$/.exec(text)?.[1] ?? [])
  return reads("contents", [...operands, ...inRevisions])
}

const opening = (args: Arguments) => {
  const usage = inspect(args)
  return typeof usage === "string"
    ? usage
    : usage.map((read): Read => ({ ...read, sweep: { skips: "ignored", globs: [] } }))
}

const names = ({ operands }: Arguments) => reads("names", operands)

/** `git branch` and `git tag` make what an operand names, unless an option has them list. */
const listing = (spec: string) =>
  program(`${REFS} -l --list ${spec}`, (args) =>
    args.operands.length === 0 || args.has("-l", ...list("--list --contains --no-contains --merged --no-merged"))
      ? inspect({ ...args, operands: [] })
      : CHANGES,
  )

const subcommands =
  (table: Readonly<Record<string, Program>>, otherwise: Program = () => CHANGES): Program =>
  (args) => {
    const [name = "", ...rest] = args
    return Object.hasOwn(table, name) && table[name] ? table[name](rest) : otherwise(args)
  }

const history = program(HISTORY, inspect)
const noOperands = (spec: string) => program(spec, ({ operands }) => (operands.length === 0 ? [] : CHANGES))

/** Others, such as `http.extraHeader`, may hold a credential. */
const PUBLIC_SETTING = /^(user\.(name|email)|(core|init|branch|pull|push|commit)\.[\w./-]+|remote\.\w+\.url)$/i

const subcommand = subcommands({
  log: history,
  show: history,
  "rev-list": history,
  // Outside a repository, it compares any two folders.
  diff: program(DIFF, opening),
  "diff-tree": history,
  shortlog: program(`${HISTORY} -ne --summary --numbered --email`, inspect),
  blame: program("-wselnftcp -LMC? --porcelain --line-porcelain --date --show-email", inspect),
  "cat-file": program("-ptse", inspect),
  status: program("-sbzv -u? --short --branch --porcelain --long --untracked-files --ignored --show-stash", names),
  "ls-files": program(
    "-cdmoiszut --cached --deleted --modified --others --ignored --stage --exclude-standard --directory --error-unmatch",
    names,
  ),
  "ls-tree": program("-rdtlz --name-only --long --full-tree --full-name --abbrev", names),
  "check-ignore": program("-vqn --verbose --quiet", names),
  "rev-parse": program(
    `-q --abbrev-ref --short --verify --quiet --show-toplevel --show-prefix --show-cdup --git-dir --git-common-dir
     --is-inside-work-tree --is-shallow-repository --symbolic-full-name`,
    names,
  ),
  "merge-base": program("-a --all --is-ancestor --fork-point", names),
  "show-ref": program("-dqs --heads --tags --head --verify --quiet --hash", names),
  "for-each-ref": program(`${REFS} --count=`, inspect),
  "count-objects": noOperands("-vH"),
  describe: program("--tags --all --always --long --abbrev --dirty --contains --exact-match --match=", names),
  "symbolic-ref": program("-q --short --quiet", ({ operands }) => (operands.length === 1 ? [] : CHANGES)),
  branch: listing("-arv --all --remotes --verbose --show-current"),
  tag: listing("-n?"),
  remote: subcommands({ "get-url": program("--push --all", () => []) }, noOperands("-v --verbose")),
  stash: subcommands({ list: history, show: program(DIFF, inspect) }),
  worktree: subcommands({ list: noOperands("-v --porcelain") }),
  reflog: subcommands({ show: history }, noOperands(`${HISTORY} -n=`)),
  config: program("--get --get-all --local --global", ({ operands: [key = "", ...more] }) =>
    more.length === 0 && PUBLIC_SETTING.test(key) ? [] : "may change a setting or show a credential",
  ),
  grep: program(
    `-nilLcwvEFPIhHoqpW -ABCem= --line-number --ignore-case --count --files-with-matches --name-only --cached --heading
     --break --word-regexp --fixed-strings --extended-regexp --color`,
    (args) =>
      scriptAndFiles(
        args,
        args.values("-e"),
        () => true,
        (operands) => opening({ ...args, operands: orHere(operands), options: [] }),
      ),
  ),
})

const QUIET_OPTIONS = new Set(["--no-pager", "-P", "--no-optional-locks"])

export const git: Program = (args) => {
  const start = args.findIndex((arg, at) => !QUIET_OPTIONS.has(arg) && arg !== "-C" && args[at - 1] !== "-C")
  const [folder = ".", ...more] = args.slice(0, start).filter((_, at) => args[at - 1] === "-C")
  if (start < 0 || more.length > 0 || folder === GLOB || folder.startsWith("-")) return "is called in an unusual way"
  const usage = subcommand(args.slice(start))
  if (typeof usage === "string") return `${args[start]} ${usage}`
  const from = (read: Read) => (/^[/\0]/.test(read.path) ? read : { ...read, path: `${folder || "."}/${read.path}` })
  return [{ path: folder || ".", depth: "repository" }, ...usage.map(from)]
}
