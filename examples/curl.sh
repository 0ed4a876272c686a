#!/usr/bin/env bash
# A session from start to end with curl. Needs a running daemon, and EYRIE_URL and EYRIE_TOKEN.
# Prints: "status":"completed"
set -euo pipefail

api() { curl --silent --show-error --fail-with-body --oauth2-bearer "$EYRIE_TOKEN" "$EYRIE_URL$1" "${@:2}"; }

folder=$(node -p 'JSON.stringify(process.cwd())')
id=$(api /v1/sessions -d "{\"cwd\": $folder, \"mode\": \"safe\"}" | node -p 'JSON.parse(fs.readFileSync(0)).id')

# Follow the events. The stream stays open until the session is removed.
api "/v1/sessions/$id/events" --no-buffer -H 'Accept: text/event-stream' | grep --line-buffered message.delta &

# Send an input and wait for its result. With the key, this request is safe to repeat.
api "/v1/sessions/$id/inputs?wait=true" -H 'Idempotency-Key: first' -d '{"text": "What is in this folder?"}'
echo

api "/v1/sessions/$id" -X DELETE
wait
