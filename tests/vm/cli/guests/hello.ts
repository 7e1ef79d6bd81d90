// A command, built with AssemblyScript's WASI shim.
import { count } from "./primes";

console.log(`hello ${process.argv[1]}: ${count(100)}`);
