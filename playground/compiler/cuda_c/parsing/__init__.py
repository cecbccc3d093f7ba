"""The grammar: from tokens to the typed tree, in one pass.

C++ cannot be parsed without knowing what its names mean, so each construct is checked as it is
read, by the rules in `semantics`. Function bodies and templates stay tokens until they are needed,
and a template is parsed again for each set of arguments.
"""
