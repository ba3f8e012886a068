/* A toy shop with planted bugs, for practice. They all stay inside `memory`. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME = 0x100, ROLE = 0x110, MODE = 0x1c0, SETTINGS = 0x200, HANDLER = 0x300, KEY = 0x310,
    SLOTS = 0x400, SECRET = 0x500, CANARY = 0x510, NONCE = 0x520, STACK = 0x800, HEAP = 0x1000,
};

static uint8_t memory[1 << 16], input[4097], secret[8];
static size_t size, at;
static uint16_t canary, nonce, free_list, heap_end = HEAP, ticket, credit = 100, returns;
static unsigned owned;
static char **flags;

static void flag(int stage) { printf("flag %d: %s\n", stage, flags ? flags[stage - 1] : "practice"); }
static void quit(const char *why) { puts(why); exit(0); }

static uint8_t byte(void) {
    if (at >= size) quit("the input ends");
    return input[at++];
}
static uint16_t word(void) { uint16_t low = byte(); return low | byte() << 8; }
static uint16_t load(uint16_t from) { return memory[from] | memory[(uint16_t)(from + 1)] << 8; }
static void store(uint16_t to, uint16_t value) { memory[to] = value; memory[(uint16_t)(to + 1)] = value >> 8; }
static void take(uint16_t to, int count) { while (count--) memory[to++] = byte(); }
static void copy(uint16_t to, uint16_t from, int count) { while (count--) memory[to++] = memory[from++]; }
static uint16_t slot(void) { return SLOTS + 2 * (byte() % 8); }
static void for_staff(void) { if (memory[ROLE] != 0x2a) quit("staff only"); }

static uint16_t note(void) {
    uint16_t address = load(slot());
    if (!address) quit("no such note");
    return address;
}

static uint16_t allocate(void) {
    uint16_t chunk = free_list;
    if (!chunk) return (heap_end += 16) - 16;
    if (chunk % 16) quit("the heap is corrupt");
    free_list = load(chunk) ^ chunk >> 4;
    return chunk;
}

/* A frame is a buffer of 16 bytes, the canary, and the addresses to return through. */
static void report(uint16_t from, int length) {
    uint16_t values[8] = {0}, next = STACK + 18, swapped;
    unsigned top = 0;
    if (++returns > 3) quit("too many reports");
    store(STACK + 16, canary);
    store(next, 0);
    copy(STACK, from, length);
    if (load(STACK + 16) != canary) quit("the stack was smashed");
    for (int steps = 0; steps < 100; steps++) {
        uint16_t address = load(next), *a = &values[top % 8], *b = &values[(top - 1) % 8];
        next += 2;
        switch (address) {
        case 0x4011: values[++top % 8] = load(next); next += 2; break;
        case 0x4023: *a = load(*a); break;
        case 0x4035: *b += *a; top--; break;
        case 0x4047: *b = (uint32_t)*b * *a; top--; break;
        case 0x4059: values[++top % 8] = *b; break;
        case 0x406b: swapped = *a; *a = *b; *b = swapped; break;
        case 0x407d:
            if (*a == 0xbeef) flag(8);
            if (*a == (uint16_t)((uint32_t)nonce * nonce + 2)) flag(9);
            if ((uint16_t)((uint32_t)*a * nonce) == 1) flag(10);
            return;
        default: return;
        }
    }
}

static void obey(uint8_t command) {
    uint16_t first;
    switch (command) {
    case 'N': first = byte(); take(NAME, first > 17 ? 17 : first); break;
    case 'W': printf("hello, %.16s\n", (char *)memory + NAME); break;
    case 'A': for_staff(); flag(2); break;
    case 'B':
        first = word();
        if ((uint16_t)(first * 250) > credit) quit("too dear");
        credit -= first * 250;
        if ((owned += first) >= 1000 && credit == 0) flag(3);
        break;
    case 'S': {
        int8_t index = byte();
        for_staff();
        if (index >= 8) quit("no such setting");
        memory[SETTINGS + index] = byte() ^ 0x5a;
        break;
    }
    case 'D': if (load(MODE) == 0xc0de) flag(4); break;
    case 'C':
        if (load(MODE) != 0xc0de) quit("notes are off");
        first = slot();
        store(first, allocate());
        break;
    case 'E': take(note(), 16); break;
    case 'M': first = note(); copy(first, note(), 16); break;
    case 'F': first = note(); store(first, free_list ^ first >> 4); free_list = first; break;
    case 'T': store((ticket = allocate()) + 8, 0); break;
    case 'U': if (ticket && load(ticket + 8) == 0x1337) flag(5); break;
    case 'H': if (load(HANDLER) == 0x7777) flag(6); break;
    case 'K': if (!memcmp(memory + KEY, secret, sizeof secret)) flag(7); break;
    case 'R': first = note(); report(first, byte()); break;
    default: quit("no such command");
    }
}

int main(int count, char **arguments) {
    FILE *chance = fopen("/dev/urandom", "rb");
    uint8_t sum = 0;
    if (!chance || !fread(secret, 8, 1, chance) || !fread(&canary, 2, 1, chance) || !fread(&nonce, 2, 1, chance))
        return 1;
    nonce |= 1;
    memcpy(memory + SECRET, secret, sizeof secret);
    store(CANARY, canary);
    store(NONCE, nonce);
    flags = count == 11 ? arguments + 1 : NULL;

    size = fread(input, 1, sizeof input, stdin);
    if (size < 5 || size > 4096 || memcmp(input, "LDR1", 4)) quit("not a ladder file");
    for (size_t n = 5; n < size; n++) sum = 31 * sum + input[n];
    if (sum != input[4]) quit("wrong checksum");
    flag(1);
    for (at = 5; at < size;) obey(byte());
}
