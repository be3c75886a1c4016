"""`doctor`."""

import deepflash_ij


def doctor() -> int:
    checks = deepflash_ij.doctor()
    for check in checks:
        print(f"{'ok    ' if check.ok else 'FAILED'}  {check.name:<10}  {check.detail}")
    return int(not all(check.ok for check in checks))
