"""Compare the public API of a tree with that of the release, with griffe.

    python -m tools.compare_api [TREE]

It covers the names that the release's manual shows, by the path that users import, so private
modules and private base classes can change. It reads source code only: lazy names are found by
their imports under `TYPE_CHECKING`.
"""

import argparse
import sys

import griffe

from tools.release import ROOT, VERSION, unpacked_release

PACKAGE = "unity_gym"
# Users do not call these. The stored files in tests/release hold the last two to their job.
INTERNAL_METHODS = {"__init_subclass__", "__new__", "__del__", "__post_init__"}
INTERNAL_METHODS |= {"__reduce__", "__setstate__"}
LEFT_OUT_OF_THE_MANUAL = "For unity_gym's own extras"  # how the docstring of such a method begins
# Made because users gain. Each has its upgrade step in the changelog. Empty this at a release.
INTENDED = {
    "unity_gym.demos.read: Parameter default was changed: alignment",
    "unity_gym.demos.transitions: Parameter default was changed: alignment",
}


def is_left_out_of_the_manual(target):
    """Return whether a method has a public name, but says that it is not for users."""
    docstring = getattr(target, "docstring", None)
    return docstring is not None and docstring.value.startswith(LEFT_OUT_OF_THE_MANUAL)


def public_objects(tree):
    """Return each public object by its public path, or None for one that is not in the tree."""
    found = {}

    def visit(parent, path):
        for name, member in parent.all_members.items():
            if not member.is_public or name in INTERNAL_METHODS:
                continue
            try:
                target = member.final_target if member.is_alias else member
            except griffe.AliasResolutionError:
                target = None
            if is_left_out_of_the_manual(target):
                continue
            found[f"{path}.{name}"] = target
            if target is not None and (target.is_module or target.is_class):
                visit(target, f"{path}.{name}")

    visit(griffe.load(PACKAGE, search_paths=[tree], try_relative_path=False), PACKAGE)
    return found


def public_bases(cls, objects):
    """Return the ancestors that users can name: our public classes, and those of other packages."""
    ancestors = cls.mro()
    defined_at = {base.path for base in ancestors}
    # A class can have several public paths.
    ours = {path for path, own in objects.items() if own is not None and own.path in defined_at}
    declared = {base.canonical_path for each in [cls, *ancestors] for base in each.bases}
    return ours | {path for path in declared if not path.startswith((f"{PACKAGE}.", "abc."))}


def keyword_names(function):
    """Return the names of the parameters, with the keys of a `**options: Unpack[TypedDict]`."""
    names = set()
    for parameter in function.parameters:
        annotation = parameter.annotation
        if parameter.kind is not griffe.ParameterKind.var_keyword:
            names.add(parameter.name)
        elif getattr(annotation, "canonical_name", None) == "Unpack":
            names.update(function.modules_collection[annotation.slice.canonical_path].all_members)
    return names


def function_changes(old, new):
    """Yield what callers of `old` would notice in `new`."""
    modules = griffe.Module("old"), griffe.Module("new")  # griffe compares members of modules
    for module, function in zip(modules, (old, new), strict=True):
        module.set_member("function", griffe.Function("function", parameters=function.parameters))
    for breakage in griffe.find_breaking_changes(*modules):
        if breakage.kind is not griffe.BreakageKind.PARAMETER_REMOVED:
            parameter = breakage.old_value or breakage.new_value
            yield f"{breakage.kind.value}: {parameter.name}"
    # griffe lets any `**options` stand for a removed keyword, but ours refuse unknown names.
    kinds, keywords = {parameter.kind for parameter in new.parameters}, keyword_names(new)
    for parameter in old.parameters:
        if parameter.kind is griffe.ParameterKind.keyword_only:
            is_kept = parameter.name in keywords
        elif parameter.kind.value.startswith("variadic"):
            is_kept = parameter.kind in kinds
        else:
            is_kept = parameter.name in new.parameters
        if not is_kept:
            yield f"Parameter was removed: {parameter.name}"
    for option in sorted(keyword_names(old) - keywords):
        if option not in old.parameters:
            yield f"Option was removed: {option}"


def breaking_changes(old_objects, new_objects):
    """Yield a line for each change that can break code written for the old objects."""
    for path, old in old_objects.items():
        new = new_objects.get(path)
        if old is None and path in new_objects:
            continue  # from another package, such as a level of `logging`
        if new is None:
            parent = path.rpartition(".")[0]
            if parent == PACKAGE or new_objects.get(parent) is not None:
                yield f"{path}: Public object was removed"
        elif new.kind is not old.kind:
            yield f"{path}: Was a {old.kind.value}, and is a {new.kind.value}"
        elif old.is_class:
            for base in sorted(public_bases(old, old_objects) - public_bases(new, new_objects)):
                yield f"{path}: Base class was removed: {base}"
        elif old.is_function:
            yield from (f"{path}: {change}" for change in function_changes(old, new))


def main():
    """Print the breaking changes, and fail if there are any."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tree", nargs="?", default=ROOT)
    objects = public_objects(parser.parse_args().tree)
    with unpacked_release() as release:
        released = public_objects(release)
    if changes := [each for each in breaking_changes(released, objects) if each not in INTENDED]:
        sys.exit("\n".join(changes))
    print(f"All {len(released)} public names of {VERSION} are compatible, but for {len(INTENDED)}.")


if __name__ == "__main__":
    main()
