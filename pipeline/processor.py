"""Which vector instructions compiled code may use. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can hold it to fewer."""

from numba.core.registry import cpu_target

# What a processor's name implies, when numba is given that and no list of features.
_IMPLIED = {
    "avx2": "haswell broadwell skylake znver1 znver2 znver3 x86-64-v3",
    "avx2 avxvnni": "alderlake raptorlake meteorlake arrowlake lunarlake",
    "avx2 avx512f": "skylake-avx512 x86-64-v4",
    "avx2 avx512f avx512vnni": "cascadelake icelake-server tigerlake sapphirerapids znver4 znver5",
    "dotprod": "apple-m1 apple-m2 apple-m3 apple-m4 neoverse-n1 neoverse-v1 neoverse-v2 cortex-a76",
}


def _features() -> frozenset[str]:
    _, name, listed = cpu_target.target_context.codegen().magic_tuple()
    implied = [found.split() for found, names in _IMPLIED.items() if name in names.split()]
    signs = {each[1:]: each[0] for each in listed.split(",") if each}
    return frozenset(each for each in (*signs, *(implied[0] if implied else ())) if signs.get(each) != "-")


FEATURES = _features()
WIDE = "avx512f" in FEATURES  # 32 registers of 16 floats, where others hold a quarter as much
