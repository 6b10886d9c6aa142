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

/* Fills `count` places before `end`, two at a time. */
static inline void write_digits(char *end, uint64_t number, int count)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";

	for (; count >= 2; count -= 2, number /= 100)
		memcpy(end -= 2, pairs + 2 * (number % 100), 2);
	if (count)
		end[-1] = (char)('0' + number);
}

void buffer_put_u64(struct buffer *buffer, uint64_t number)
{
	int count = 1;

	for (uint64_t limit = 10; count < 20 && number >= limit; limit *= 10)
		count++;
	write_digits(buffer_reserve(buffer, count) + count, number, count);
	buffer->size += count;
}

void buffer_put_seconds(struct buffer *buffer, uint64_t ns)
{
	buffer_put_u64(buffer, ns / SECOND);
	if (!ns)
		return;
	buffer_putc(buffer, '.');
	write_digits(buffer_reserve(buffer, 9) + 9, ns % SECOND, 9);
	buffer->size += 9;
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
