#!/bin/sh
# Fuzzes the TFRecord and Example C code on one core, under AddressSanitizer and UBSan.
# Usage: scripts/fuzz.sh [SECONDS]. Needs clang with libFuzzer (Debian 12: clang libclang-rt-14-dev).
# The corpus, and any input that fails, stay in build/fuzz.
set -eu
cd "$(dirname "$0")/.."
mkdir -p build/fuzz/corpus
"${CC:-clang}" -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -Itorchtfdata/_formats/native scripts/fuzz_records.c -o build/fuzz/records
PYTHONPATH=. "${PYTHON:-python}" scripts/fuzz_seeds.py build/fuzz/corpus
exec nice build/fuzz/records -max_total_time="${1:-600}" -max_len=8192 -print_final_stats=1 \
    -artifact_prefix=build/fuzz/ build/fuzz/corpus
