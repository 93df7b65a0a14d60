# The built-in functions that show the order of keys, and those of jq that gojq lacks.
# .[] is ordered here as it is in the program, except inside _each.

def _each: if type == "object" then .[_ordered_keys[]] else .[] end;
def keys_unsorted: if type == "object" then _ordered_keys else keys end;
def tojson: _ordered_json;
def fromjson: _read_json;
def tostring: if type == "string" then . else tojson end;
def _sum: add;
def _join($separator): join($separator);
def join($separator): [.[]] | _join($separator);
def map(f): [.[] | f];
def add: [.[]] as $parts | $parts | _sum | _merged($parts);
def add(f): [f] | add;
def recurse: recurse(.[]?);
def paths: path(..) | select(length > 0);
def paths(f): path(.. | select(f)) | select(length > 0);
def leaf_paths: paths(scalars);
def to_entries: [keys_unsorted[] as $key | {key: $key, value: .[$key]}];
def from_entries:
  map({(.key // .k // .name // .Name // .K // .Key | tostring): (if has("value") then .value elif has("v") then .v else .Value end)})
  | add // {};
def with_entries(f): to_entries | map(f) | from_entries;
def tostream:
  def events($at):
    if (type == "object" or type == "array") and length > 0
    then (keys_unsorted[] as $key | .[$key] | events($at + [$key])), [$at + [keys_unsorted[-1]]]
    else [$at, .] end;
  events([]);
def debug: .;
def debug(message): .;
def stderr: .;
.
