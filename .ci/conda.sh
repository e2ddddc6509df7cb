# Prints the directory that holds a conda-forge package's programs, installing it if need be.
conda_bin() {
  local prefix="$PWD/.cache/conda/${1/=/-}"
  [ -d "$prefix/bin" ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$1" >&2 || return
  echo "$prefix/bin"
}
