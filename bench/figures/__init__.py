"""Measures joins, context and checks on public data: python -m bench.figures FOLDER"""
