"""Bounds on what porter reads, so that a wrong folder gets a refusal and not a long wait."""

MAX_FILE_BYTES = 8 * 1024 * 1024
MAX_FILES = 100_000  # entries below the source folder
MAX_FOLDER_DEPTH = 64
MAX_SOURCES = 20_000  # translation units of all extensions
MAX_EXPRESSION_MARKS = 2_000  # operators and brackets in one C++ expression
MAX_PARENT_FOLDERS = 8  # how far above the source folder a setup.py is looked for
MAX_SCRIPT_STEPS = 300_000  # expressions evaluated in one build script
MAX_SCRIPT_VALUE = 1_000_000  # length of a string or list that a build script computes
MAX_SCRIPT_CALL_DEPTH = 20
MAX_OTHER_MODULES = 25  # that a port takes although no wrapper needs them
