import gc


def run() -> None:
    """The command as a process. Sweeps over imported modules would take a fifth of a short run."""
    gc.set_threshold(100_000)
    from tsclf.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
