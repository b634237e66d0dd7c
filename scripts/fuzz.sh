#!/bin/sh
# Fuzzes one C extension on one core, under AddressSanitizer.
# Usage: scripts/fuzz.sh records|csv|strings|pixels|jpeg [SECONDS]. All but records count seconds of CPU.
# Needs clang with libFuzzer (Debian 12: clang libclang-rt-14-dev), and `pip install atheris`.
# The corpus, and any input that fails, stay in build/fuzz.
set -eu
cd "$(dirname "$0")/.."
name=${1:?records, csv, strings, pixels or jpeg} seconds=${2:-600} python=${PYTHON:-python}
native=torchtfdata/_formats/native out=build/fuzz/$name
options="-max_len=8192 -print_final_stats=1 -artifact_prefix=$out/ $out/corpus"
mkdir -p "$out/corpus"
export PYTHONPATH=.
if [ "$name" = records ]; then
    "${CC:-clang}" -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
        -I$native scripts/fuzz_records.c -o "$out/fuzzer"
    "$python" scripts/fuzz_seeds.py "$out/corpus"
    exec nice "$out/fuzzer" -max_total_time="$seconds" $options
fi
"${CC:-clang}" -g -O1 -shared -fPIC -fsanitize=fuzzer-no-link,address \
    -I"$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')" "$native/_$name.c" -o "$out/_$name.so"
runtime=$("$python" -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so
LD_PRELOAD=$runtime PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=64 OMP_NUM_THREADS=1 \
    exec nice "$python" scripts/fuzz_modules.py "$out/_$name.so" "$seconds" -len_control=0 -rss_limit_mb=4096 $options
