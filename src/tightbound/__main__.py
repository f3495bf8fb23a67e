from tightbound._cli import main

main()
