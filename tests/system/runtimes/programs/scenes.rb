# scenes.rb SCENE [REHEARSALS]: stays under calls that the tests know. See interpreter.py.
# Native is the extension ruby_extension.c.

$rehearsals = Integer(ARGV[1] || 10)

# It returns at first, so that YJIT compiles its callers.
def spin
  return if ($rehearsals -= 1) >= 0

  count = $stdout.syswrite("0") # at: entering
  count = 1 - count while true # at: spin
end

def step
  $stdout.syswrite("0")
  until IO.select([$stdin], nil, nil, 0)
    count = 0
    count += 1 while count < 10_000
  end
  $stdin.sysread(1)
end

def repeat
  yield while true # at: repeat
end

module Pricing
  def price(item)
    spin # at: price
    item
  end
end

module Town
  class Shop
    include Pricing
    @stock = "not the name"

    def self.open
      new.checkout # at: open
    end

    def checkout
      [3, 1, 2].sort_by { |item| price(item) } # at: checkout
    end

    def total
      "order" =~ /r/
      catch do
        kept = proc do
          raise "closed"
        rescue RuntimeError
          audit
        end
        kept.call
      end
    end

    define_method(:audit) { spin }
  end

  def self.visit = Shop.new.total
end

def calls
  repeat { Town::Shop.open } # at: calls
end

def blocks
  repeat { Town.visit }
end

Late = Class.new do
  @first = "not the name"
  def work = send(:"log in again")
  define_method(:"log in again") { spin }
end

# Neither an anonymous class nor a plain object has a name.
def owners
  anonymous = Class.new { def unnamed = Late.new.work }.new
  anonymous.define_singleton_method(:"log in first") { unnamed }
  repeat { anonymous.send(:"log in first") }
end

def through_c
  require "native"
  repeat { Native.outer { spin } }
end

def with_lock = repeat { spin }
def without_lock = Native.unlocked

def threads
  require "native"
  20.times { Thread.new { sleep } }
  [Thread.new { with_lock }, Thread.new { without_lock }].each(&:join)
end

def produce
  while true
    spin
    Fiber.yield
  end
end

def fibers
  fiber = Fiber.new { produce }
  repeat { fiber.resume }
end

def worker = repeat { spin }

def forked
  worker unless fork
  Process.wait
end

def descend(depth) = depth.zero? ? repeat { spin } : descend(depth - 1)
def deep = descend(300)
def bottomless = descend(900)

def names
  eval("class Größe; def 価格_and_a_name_too_long_to_embed = spin; end", TOPLEVEL_BINDING, "caf\xe9;.rb")
  repeat { Größe.new.価格_and_a_name_too_long_to_embed }
end

# Each class and method is freed soon, and the collector moves what stays.
def reused
  number = -1
  repeat do
    number += 1
    eval("class C#{number}; def m#{number} = 1.times { step }; end", TOPLEVEL_BINDING, "made.rb")
    Object.send(:remove_const, "C#{number}").new.send("m#{number}")
    GC.compact
  end
end

# The later lines of a long method are in other parts of its table.
def long
  lines = Array.new(400) { |index| [0, 20, 40, 170, 399].include?(index) ? "step" : "count = #{index} + 2" }
  eval("def lengthy(count)\n#{lines.join("\n")}\nend", TOPLEVEL_BINDING, "long.rb", 0)
  repeat { lengthy(0) }
end

# Words 2 and 4 of a frame lead to its code and its environment.
def damaged(word) = Native.scribble(word)

def scribbled
  require "native"
  repeat { [2, 4].each { |word| damaged(word) } }
end

def waiting
  $stdout.syswrite("held\n")
  $stdin.sysread(1)
end

def napping
  sleep 0.01 while true
end

def hoard
  ("x" * (40 << 20)).clear
end

def hoarding
  sleep 0.05 while hoard
end

def blocked
  waiting
  Thread.new { napping }.join
end

send(ARGV[0]) # at: main
