// For benchmarks/scaling.py: a game that takes 50 ms a step and leaves the CPU to others meanwhile.
using UnityEngine;

static class Slow {
    [Scene("slow")]
    static void Build() {
        Probe.Add("sleeper", "Slow", 2, null);
        Engine.AfterFixed = () => System.Threading.Thread.Sleep(50);
    }
}
