# Installs the hosts and frameworks under target/hosts, and runs none of their code. Source it from
# the repository's root, after tests/setup.sh.
# shellcheck shell=sh

installed=$PWD/target/hosts
mkdir -p "$installed/npm" "$installed/bin"

# Each copy of a list of versions is made last, so that it marks a finished installation.
if ! cmp -s tests/hosts/package-lock.json "$installed/package-lock.json"; then
  echo "Installing the hosts from npm"
  cp tests/hosts/package.json tests/hosts/package-lock.json "$installed/npm/"
  npm --prefix "$installed/npm" ci --ignore-scripts --no-audit --no-fund --loglevel=error
  cp tests/hosts/package-lock.json "$installed/"
fi

for requirements in tests/hosts/requirements/*.txt; do
  venv=$installed/$(basename "$requirements" .txt)
  if ! cmp -s "$requirements" "$venv/requirements.txt"; then
    echo "Installing $requirements from PyPI"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: -r "$requirements"
    cp "$requirements" "$venv/requirements.txt"
  fi
done

modules=$installed/npm/node_modules
platform=linux-$(node --print process.arch)
ln -sf "$modules/.bin/codex" "$modules/.bin/copilot" "$modules/.bin/gemini" "$installed/bin/"
# These two have no launcher until their install scripts run, so their programs are used directly.
ln -sf "$modules/@anthropic-ai/claude-code-$platform/claude" "$installed/bin/"
ln -sf "$modules/opencode-$platform/bin/opencode" "$installed/bin/"
