#include "sample/chores.h"

struct chore {
	uint64_t number, time_ns;
	struct process *process;
	bool asked;
	int unanswered;
	callback *done;
	void *context;
	struct chore *prev, *next;
};

void chores_add_naming(struct chores *chores, uint64_t number, struct process *process)
{
	struct chore *chore = NEW(struct chore);

	*chore = (struct chore){ number, now_ns(), process };
	process->references++;
	DL_APPEND(chores->list, chore);
}

void chores_add_callback(struct chores *chores, uint64_t number, callback *done, void *context)
{
	struct chore *chore = NEW(struct chore);

	*chore = (struct chore){ number, .done = done, .context = context };
	DL_APPEND(chores->list, chore);
}

/* Returns whether it is done. */
static bool name_frames(const struct chores *chores, struct chore *chore, uint64_t now)
{
	struct jit *jit = chore->process->jit;
	uint32_t image;

	if (chore->asked || !jit || !jit->n_nameless || chores->stopping)
		return !chore->unanswered;
	if (!jit_catch_up(jit, chore->time_ns, now) && now < chore->time_ns + chores->patience_ns)
		return false;
	chore->asked = true;
	image = jit_image_id(jit, chore->time_ns, now);
	if (image != NO_IMAGE)
		jit_ask_for_names(jit, image, chores->late_names, &chore->unanswered);
	return !chore->unanswered;
}

void chores_do(struct chores *chores, uint64_t open_sample, uint64_t now)
{
	struct chore *chore, *next;

	DL_FOREACH_SAFE(chores->list, chore, next) {
		if (open_sample < chore->number)
			return;
		if (chore->process ? !name_frames(chores, chore, now) : chore != chores->list)
			continue;
		DL_DELETE(chores->list, chore);
		if (chore->done)
			chore->done(chore->context);
		process_unref(chore->process);
		free(chore);
	}
}
