#include "base/characters.h"

#include <string.h>

tcemu_character tcemu_first_character(const char *text)
{
    static const uint32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    static const tcemu_character invalid = {1, '?'};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return (tcemu_character){1, bytes[0]};
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return invalid;
    size_t length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return invalid;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (code < least_of_length[length] || code > 0x10FFFF || surrogate)
        return invalid;
    return (tcemu_character){length, code};
}

bool tcemu_steers_terminal(uint32_t code)
{
    /* C0, DEL and C1, and Unicode's line separators and marks of direction and zero width. */
    static const uint32_t ranges[][2] = {{0, 0x1F},        {0x7F, 0x9F},     {0x61C, 0x61C},
                                         {0x200B, 0x200F}, {0x2028, 0x202E}, {0x2060, 0x206F},
                                         {0xFEFF, 0xFEFF}};
    for (size_t i = 0; i < TCEMU_COUNT(ranges) && code >= ranges[i][0]; i++) {
        if (code <= ranges[i][1])
            return true;
    }
    return false;
}

tcemu_phrase tcemu_shown(const char *name)
{
    tcemu_phrase shown = {""};
    for (size_t used = 0; name && *name;) {
        tcemu_character next = tcemu_first_character(name);
        bool replaced = next.code == '?' || tcemu_steers_terminal(next.code);
        size_t length = replaced ? 1 : next.length;
        if (used + length >= sizeof shown.text)
            break;
        memcpy(shown.text + used, replaced ? "?" : name, length);
        used += length;
        name += next.length;
    }
    return shown;
}
