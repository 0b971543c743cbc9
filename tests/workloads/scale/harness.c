/* Prints a made-up time, so that a verdict is known on any machine: harness MODEL N. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *model = argv[1];
    double n = atof(strchr(argv[2], '=') ? strchr(argv[2], '=') + 1 : argv[2]);
    if (!strcmp(model, "fragile") && n > 1000)
        return fputs("out of memory\n", stderr), 3;
    printf("time: %f\n", !strcmp(model, "constant") ? 20
                         : !strcmp(model, "zero")   ? 0
                         : !strcmp(model, "root")   ? 500 + sqrt(n)
                         : !strcmp(model, "cache")  ? 500 + n * (n > 1e5 ? 6 : 1)
                         : !strcmp(model, "square") ? 500 + n * n / 1000
                                                    : 500 + 2 * n);
    return 0;
}
