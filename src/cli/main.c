/* The `tiffin` program: finds the verb, reads its flags, opens the store and runs it. */
#include "cli/command.h"

#include <stdio.h>

int main(void)
{
    return puts("tiffin " TIFFIN_VERSION) < 0;
}
