/* The helpers get no environment, and the opener has no stderr, so a report must end them. */
const char *__tsan_default_options(void);

const char *__tsan_default_options(void)
{
	return "halt_on_error=1";
}
