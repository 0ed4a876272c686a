# A repository with one change to review, and what the scripted model is to say about it.
sample=$(mktemp -d)
trap 'rm -rf "$sample"' EXIT
cd "$sample"
commit() { git add . && git -c user.name=Sample -c user.email=sample@example.com commit --quiet --message "$1"; }

git init --quiet
echo 'export const sum = (a, b) => a + b' >sum.js && commit "Add sum"
echo 'export const sum = (a, b) => a - b' >sum.js && commit "Tidy sum"

finding='{"file": "sum.js", "line": 1, "severity": "minor", "message": "The name says sum, and the code subtracts."}'
SCRIPTED_REPLY="@mock $(jq -c '[{tool: "Read", input: {file_path: "sum.js"}}, {text: {findings: [.]} | tojson}]' <<<"$finding")"
