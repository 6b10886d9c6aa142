<?php
// scenes.php SCENE: stays under calls that the tests know. See interpreter.py.

namespace Scenes;

ini_set('display_errors', '0');
ini_set('log_errors', '1');

function repeat($work)
{
    for (;;) {
        $work(); // at: repeat
    }
}

// It returns at first, so that the JIT compiles its callers. The call makes the VM save a line that the
// loop then leaves behind.
function spin()
{
    static $rehearsals = 500;
    if ($rehearsals-- > 0) return 0;
    $total = mt_rand(0, 9); echo '0'; // at: entering
    for (;;) $total = ($total + 1) % 1000; // at: spin
}

class Base
{
    function price()
    {
        return spin() + 1; // at: price
    }

    function __get($name)
    {
        return spin() + 1;
    }
}

class Shop extends Base
{
    static function open()
    {
        (new Shop)->checkout(); // at: open
    }

    function checkout()
    {
        return array_map([$this, 'price'], [1, 2]); // at: checkout
    }

    function discount()
    {
        return fn () => $this->missing + 1;
    }
}

function calls()
{
    repeat([Shop::class, 'open']); // at: calls
}

function closures()
{
    repeat(function () {
        (new Shop)->discount()();
    });
}

function included()
{
    repeat(new class {
        function __invoke()
        {
            require __DIR__ . '/included.php';
        }
    });
}

function compare()
{
    return spin() % 2;
}

// A library calls back. Debian has FFI, and conda-forge SQLite.
function through_c()
{
    if (extension_loaded('FFI')) {
        $libc = \FFI::cdef('void qsort(void *, size_t, size_t, int (*)(void *, void *));');
        $items = $libc->new('int[8]');
        repeat(fn () => $libc->qsort($items, 8, 4, 'Scenes\compare'));
    } else {
        $database = new \SQLite3(':memory:');
        $database->createFunction('compare', 'Scenes\compare');
        repeat(fn () => $database->querySingle('SELECT compare()'));
    }
}

function produce()
{
    for ($turn = 0; $turn < 2; $turn++) yield spin(); // at: produce
}

function relay()
{
    yield from produce(); // at: relay
    return 1;
}

function gather()
{
    yield from relay(); // at: gather
    return 2;
}

function generators()
{
    $gather = function () {
        foreach (gather() as $ignored); // at: gathering
    };
    repeat($gather); // at: generators
}

function task()
{
    for (;;) {
        \Fiber::suspend();
        Shop::open();
    }
}

function fibers()
{
    $fiber = new \Fiber('Scenes\task');
    $fiber->start();
    repeat([$fiber, 'resume']);
}

function descend($depth)
{
    $depth ? descend($depth - 1) : repeat('Scenes\spin');
}

function deep()
{
    descend(300);
}

function bottomless()
{
    descend(1000);
}

function bottom()
{
    for ($step = 0; $step < 50000; $step++);
}

// Many functions as deep as that, so that their names lie at all kinds of addresses. It never holds still.
function scattered()
{
    for ($code = 'namespace Scenes;', $n = 0; $n < 256; $n++) {
        $code .= "function fall$n(\$depth) { \$depth ? fall$n(\$depth - 1) : bottom(); }";
    }
    eval($code);
    echo '0';
    for (;;) ('Scenes\fall' . mt_rand(0, 255))(600);
}

// Calls, generators and fibers begin and end all the time.
function restless()
{
    $count = function () {
        for (;;) yield 1;
    };
    $numbers = $count();
    $fiber = new \Fiber('Scenes\pause');
    $fiber->start();
    echo '0';
    repeat(function () use ($numbers, $fiber) {
        for ($step = 0; $step < 300; $step++) {
            left($numbers);
            right($fiber);
        }
    });
}

function pause()
{
    for (;;) \Fiber::suspend();
}

function left($numbers)
{
    $numbers->next();
    return array_map('Scenes\in_left', [1, 2]);
}

function in_left($number)
{
    return str_repeat('left', $number);
}

function right($fiber)
{
    $fiber->resume();
    return in_right(mt_rand(1, 2));
}

function in_right($number)
{
    return str_pad('right', $number);
}

function engine()
{
    return \FFI::cdef('struct name { int references; char type; };
        struct function { long type; union { struct name *name; long name_address; }; };
        struct call { long unused[3]; struct function *function; };
        struct { long unused[61]; struct call *call; } executor_globals;');
}

// The type of its own name is wrong.
function damaged()
{
    $name = ($engine = engine())->executor_globals->call->function->name;
    $name->type = chr(ord($name->type) + 1);
    repeat('Scenes\spin');
}

// Its own name cannot be read.
function unreadable()
{
    $function = ($engine = engine())->executor_globals->call->function;
    $function->name_address = 8;
    repeat('Scenes\spin');
}

function napping()
{
    for (;;) usleep(10000);
}

function waiting()
{
    echo "held\n";
    fgets(STDIN);
}

function hoard(int $size)
{
    return strlen(str_repeat('x', $size));
}

function hoarding()
{
    while (hoard(40 << 20)) {
        usleep(50000);
    }
}

// With FFI, a thread that runs no PHP code sleeps too.
function blocked()
{
    if (extension_loaded('FFI')) {
        $libc = \FFI::cdef('void *dlsym(void *, char *); int pthread_create(long *, void *, void *, void *);');
        $libc->pthread_create($libc->new('long[1]'), null, $libc->dlsym(null, 'pause'), null);
    }
    waiting();
    napping();
}

("Scenes\\$argv[1]")(); // at: main
