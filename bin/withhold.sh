# Claude Code runs this before each shell command, as its CLAUDE_ENV_FILE. See src/providers/claude/environment.ts.
eval "unset $WITHHELD_VARIABLES"
if [ -f "${SESSION_ENV_FILE-}" ]; then . "$SESSION_ENV_FILE"; fi
