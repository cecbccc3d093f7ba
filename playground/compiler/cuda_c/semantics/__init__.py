"""The rules of C++ that build typed trees: conversions, initialisation, operators, overloads."""
