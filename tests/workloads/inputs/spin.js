// Works in code that V8 generates.
function churn(value) {
    for (let i = 0; i < 1000000; i++)
        value = (Math.imul(value, 33) + (value >>> 3) + i) | 0;
    return value;
}

let value = 1;
for (let round = 0; round < 200; round++)
    value = churn(value);
console.log(process.pid, value);
