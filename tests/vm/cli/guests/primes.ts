// Counts primes, with a managed array and an assertion that calls env.abort.
export function count(limit: i32): i32 {
  assert(limit >= 0, "the limit is negative");
  const primes = new Array<i32>();
  for (let n = 2; n < limit; ++n) {
    let i = 0;
    while (i < primes.length && n % primes[i] != 0) ++i;
    if (i == primes.length) primes.push(n);
  }
  return primes.length;
}
