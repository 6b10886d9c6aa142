#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>

#include "base/clock.h"

void buffer_release(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}

void buffer_grow(struct buffer *buffer, size_t extra)
{
	buffer->capacity = MAX(2 * buffer->capacity, buffer->size + extra + 64);
	buffer->data = xrealloc(buffer->data, buffer->capacity, 1);
}

static void put_digits(struct buffer *buffer, uint64_t number, int at_least)
{
	char digits[20], *end = digits + sizeof(digits), *first = end;

	do {
		*--first = (char)('0' + number % 10);
		number /= 10;
	} while (number || end - first < at_least);
	buffer_add(buffer, first, end - first);
}

void buffer_put_u64(struct buffer *buffer, uint64_t number)
{
	put_digits(buffer, number, 1);
}

void buffer_put_seconds(struct buffer *buffer, uint64_t ns)
{
	put_digits(buffer, ns / SECOND, 1);
	if (!ns)
		return;
	buffer_putc(buffer, '.');
	put_digits(buffer, ns % SECOND, 9);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	va_start(arguments, format);
	buffer->size += vsnprintf(buffer_reserve(buffer, length), length + 1, format, arguments);
	va_end(arguments);
}

char *buffer_text(struct buffer *buffer)
{
	*buffer_reserve(buffer, 0) = '\0';
	return buffer->data;
}

int buffer_read(struct buffer *buffer, int fd)
{
	for (;;) {
		char *end = buffer_reserve(buffer, 4096);
		ssize_t size = read(fd, end, buffer->capacity - buffer->size - 1);

		if (size == 0)
			return 0;
		if (size > 0)
			buffer->size += size;
		else if (errno != EINTR)
			return -errno;
	}
}

int buffer_flush(struct buffer *buffer, FILE *file)
{
	size_t size = buffer->size;

	buffer->size = 0;
	if ((size && fwrite(buffer->data, size, 1, file) != 1) || fflush(file))
		return -errno;
	return 0;
}
