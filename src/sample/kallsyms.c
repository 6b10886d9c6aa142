#include "sample/kallsyms.h"

#include "base/file.h"
#include "base/text.h"

#define UNNAMED UINT32_MAX
/* The list has no sizes. A function ends at the next symbol, if that is near enough. */
#define LARGEST_FUNCTION (128 << 10)

struct symbol {
	uint64_t address;
	uint32_t name;
} __attribute__((packed));

/* Code that the kernel has generated since the start. Its size is known. */
struct generated {
	uint64_t start, length;
	char *name;
};

struct kallsyms {
	ARRAY(struct symbol) symbols;
	struct buffer names;
	struct buffer modules; /* their names and addresses */
	ARRAY(struct generated) generated;
};

struct kallsyms *kallsyms_new(void)
{
	return NEW(struct kallsyms);
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	FOR_EACH(code, kallsyms->generated)
		free(code->name);
	free(kallsyms->generated.items);
	free(kallsyms->symbols.items);
	buffer_release(&kallsyms->names);
	buffer_release(&kallsyms->modules);
	free(kallsyms);
}

static struct symbol *symbol_before(const struct kallsyms *kallsyms, uint64_t address)
{
	size_t low = 0, high = kallsyms->symbols.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (kallsyms->symbols.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &kallsyms->symbols.items[low - 1] : NULL;
}

void kallsyms_apply(struct kallsyms *kallsyms, const struct process_event *event)
{
	struct symbol *listed = symbol_before(kallsyms, event->code.start);

	if (listed && listed->address == event->code.start)
		listed->name = UNNAMED;
	FOR_EACH(code, kallsyms->generated) {
		if (code->start == event->code.start) {
			free(code->name);
			*code = kallsyms->generated.items[--kallsyms->generated.count];
			break;
		}
	}
	if (event->kind == KERNEL_CODE_ADDED)
		PUSH(kallsyms->generated,
		     ((struct generated){ event->code.start, event->code.length,
					  text_valid(event->name) }));
}

/* The lines of /proc/modules are "NAME SIZE USERS DEPENDANTS STATE ADDRESS", and USERS varies. */
static bool modules_changed(struct kallsyms *kallsyms)
{
	AUTO_FREE char *text = read_file("/proc/modules");
	AUTO_BUFFER struct buffer before = kallsyms->modules;

	kallsyms->modules = (struct buffer){};
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		buffer_printf(&kallsyms->modules, "%.*s%s", (int)strcspn(line, " "), line,
			      strstr(line, " 0x") ?: "");
	return !streq(buffer_text(&before), buffer_text(&kallsyms->modules));
}

/* Of aliases the last one listed wins: it is the function, and those before it mark a section. */
static int by_address(const void *a, const void *b)
{
	const struct symbol *x = a, *y = b;

	return COMPARE(x->address, y->address) ?: COMPARE(x->name + 1, y->name + 1);
}

void kallsyms_refresh(struct kallsyms *kallsyms)
{
	AUTO(fclose) FILE *list = NULL;
	char line[1024], *rest;

	if ((!modules_changed(kallsyms) && kallsyms->symbols.count) ||
	    !(list = fopen("/proc/kallsyms", "re")))
		return;
	kallsyms->symbols.count = kallsyms->names.size = 0;
	/* "ADDRESS TYPE NAME", and then perhaps a tab and a module. */
	while (fgets(line, sizeof(line), list)) {
		struct symbol symbol = { strtoull(line, &rest, 16), UNNAMED };
		const char *name = rest + strlen(" T ");

		/* The padding before a function has a symbol too. */
		if (strlen(rest) <= strlen(" T ") || after_prefix(name, "__pfx_") ||
		    after_prefix(name, "__cfi_"))
			continue;
		if (strchr("tTwW", rest[1]) && symbol.address) {
			symbol.name = kallsyms->names.size;
			text_add_valid(&kallsyms->names, name, strcspn(name, "\t\n"));
			buffer_putc(&kallsyms->names, '\0');
		}
		PUSH(kallsyms->symbols, symbol);
	}
	SORT(kallsyms->symbols, by_address);
}

const char *kallsyms_function(const struct kallsyms *kallsyms, uint64_t address)
{
	const struct symbol *symbol = symbol_before(kallsyms, address);

	FOR_EACH(code, kallsyms->generated)
		if (address - code->start < code->length)
			return code->name;
	if (!symbol || symbol->name == UNNAMED || address - symbol->address > LARGEST_FUNCTION)
		return NULL;
	return kallsyms->names.data + symbol->name;
}
