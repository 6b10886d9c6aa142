#include "base/memory.h"

#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

static void *checked(void *memory)
{
	if (!memory) {
		fputs("cgprofd: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xrealloc(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

void *xmemdup(const void *memory, size_t size)
{
	void *copy = xrealloc(NULL, 1, size);

	return size ? memcpy(copy, memory, size) : copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *xprintf(const char *format, ...)
{
	char *text;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return checked(text);
}

static int drop_tables(struct dl_phdr_info *object, size_t size, void *unused)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && segment->p_flags == PF_R)
			/* NOLINTNEXTLINE(performance-no-int-to-ptr): so the loader hands it over */
			madvise((void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz,
				MADV_DONTNEED);
	}
	return 0;
}

void drop_loader_tables(void)
{
	dl_iterate_phdr(drop_tables, NULL);
}
