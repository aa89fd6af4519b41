// Reads and runs a script. docs/testing.md lists the commands.
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "player.h"

void fail(const struct step* step, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "rocsim-player: line %d: ", step->line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(2);
}

uint64_t parse_number(const struct step* step, const char* text) {
    char* end;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || (*end && *end != ','))
        fail(step, "`%s` is not a number", text);
    return number;
}

void prepare_number(struct step* step) { step->number = parse_number(step, step->words[0]); }

const char* value_of(const char* word, const char* key) {
    size_t length = strlen(key);
    return !strncmp(word, key, length) && word[length] == '=' ? word + length + 1 : NULL;
}

// `%20` is a space, and so on.
static char* unescape(char* word) {
    char* to = word;
    for (const char* from = word; *from; from++) {
        const unsigned char* digits = (const unsigned char*)from + 1;
        if (*from == '%' && isxdigit(digits[0]) && isxdigit(digits[1])) {
            *to++ = strtol((char[]){digits[0], digits[1], 0}, NULL, 16);
            from += 2;
        } else {
            *to++ = *from;
        }
    }
    *to = 0;
    return word;
}

static const struct command* find_command(const struct step* step, const char* name) {
    const struct command* lists[] = {GPU_COMMANDS, OP_COMMANDS, PROCESS_COMMANDS};
    for (size_t i = 0; i < LENGTH(lists); i++)
        for (const struct command* command = lists[i]; command->name; command++)
            if (!strcmp(command->name, name)) return command;
    fail(step, "there is no command `%s`", name);
}

struct parser {
    char* rest;
    int line;
};

// Returns the command's name, or NULL at the end of the script. A semicolon also ends a step.
static const char* read_words(struct parser* parser, struct step* step) {
    while (parser->rest) {
        step->line = parser->line;
        if (parser->rest[strcspn(parser->rest, ";\n")] == '\n') parser->line++;
        char *text = strsep(&parser->rest, ";\n"), *position;
        const char* name = strtok_r(text, " \t\r", &position);
        if (!name) continue;
        for (char* word = text; word; step->word_count += word != NULL) {
            word = strtok_r(NULL, " \t\r", &position);
            step->words = reallocate(step->words, (step->word_count + 1) * sizeof *step->words);
            step->words[step->word_count] = word ? unescape(word) : NULL;
        }
        return name;
    }
    return NULL;
}

static struct step* parse_block(struct parser* parser, const struct step* opener) {
    struct step *first = NULL, **link = &first;
    for (;;) {
        struct step* step = allocate(sizeof *step);
        const char* name = read_words(parser, step);
        if (!name && opener) fail(opener, "`%s` has no `end`", opener->command->name);
        if (!name || (opener && !strcmp(name, "end"))) return first;
        const struct command* command = step->command = find_command(step, name);
        if (step->word_count < command->least_words) fail(step, "`%s` lacks an argument", name);
        if (command->prepare) command->prepare(step);
        if (command->has_body) step->body = parse_block(parser, step);
        if (command->run) *link = step, link = &step->next;
    }
}

struct step* parse_script(char* text) { return parse_block(&(struct parser){text, 1}, NULL); }

void run_steps(const struct step* step) {
    for (; step; step = step->next) step->command->run(step);
}

static char* read_file(const char* path) {
    FILE* file = fopen(path, "re");
    char* text = NULL;
    size_t capacity = 0;
    if (!file || getdelim(&text, &capacity, 0, file) < 0) {
        fprintf(stderr, "rocsim-player: %s is missing, unreadable or empty\n", path);
        exit(2);
    }
    fclose(file);
    return text;
}

int main(int argc, char** argv) {
    if (argc == 2) {
        run_steps(parse_script(read_file(argv[1])));
    } else if (argc == 3 && !strcmp(argv[1], "-c")) {
        run_steps(parse_script(duplicate(argv[2])));
    } else {
        fputs("usage: rocsim-player FILE | rocsim-player -c SCRIPT\n", stderr);
        return 2;
    }
    return 0;
}
