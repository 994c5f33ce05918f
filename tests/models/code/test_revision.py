from nodebench.models.code.revision import revision_of
from nodebench.models.code.sources import SourceFile, Sources


def digest(**texts):
    files = {name: SourceFile(f"{name}.py", text.encode()) for name, text in texts.items()}
    return revision_of(Sources(files), main="main")


def test_swapping_two_helpers_changes_it():
    assert digest(main="import a, b", a="k = 1", b="k = 2") != digest(
        main="import a, b", a="k = 2", b="k = 1"
    )


def test_it_is_the_same_on_every_python():
    """The hash was taken on Python 3.11, 3.12 and 3.13, which do not parse these alike."""
    text = """e = f"{d['k']}"\na = f"{d['k']!r:>{w}} it's {f'{n:.2f}'}\\n"\nb = f"{n:.2f} {m}"\nc = f'say "{n}"'\n"""
    assert digest(main=text) == "e99cff244d22d88d"
    assert digest(main=text.replace(".2f", ".3f", 1)) != digest(main=text)


def test_constants_that_are_equal_or_empty_are_told_apart():
    values = ["None", "0", "0.0", "False", "''", "b''", "[]", "()", "..."]
    assert len({digest(main=f"k = {value}") for value in values}) == len(values)


def test_a_main_block_does_not_count_but_its_else_does():
    text = "if __name__ == '__main__':\n    k = {}\nelse:\n    k = {}"
    assert digest(main=text.format(1, 2)) == digest(main=text.format(3, 2)) != digest(main=text.format(1, 3))
