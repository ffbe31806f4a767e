from olskit.cli import main

main()
