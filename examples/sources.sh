#!/usr/bin/env bash
# Shares a folder of notes with every new session. Needs a running daemon, and EYRIE_URL and EYRIE_TOKEN.
# Prints: "state":"ready"
# Prints: "sources":["notes"]
set -euo pipefail

api() { curl --silent --show-error --fail-with-body --oauth2-bearer "$EYRIE_TOKEN" "$EYRIE_URL$1" "${@:2}"; }

folder=$(node -p 'JSON.stringify(process.cwd())')
api /v1/sources -d "{\"name\": \"notes\", \"kind\": \"folder\", \"path\": $folder, \"default\": true}" >/dev/null

# The agent will see these tools as mcp__notes__list, mcp__notes__read and mcp__notes__search.
api /v1/sources/notes/test -X POST
echo
api /v1/sessions -d "{\"cwd\": $folder}"
echo

api /v1/sources/notes -X DELETE
